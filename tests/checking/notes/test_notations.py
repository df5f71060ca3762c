"""The ways in which different writers say the same thing."""

import re

import pytest

from symreg.api.prepare import prepare
from symreg.checking.notes.display import as_written
from symreg.checking.notes.lines import check_text, read_chains

LINE, MATRIX = "y = m*x + b", "y = X @ beta"
WEIGHTED = "S = sum_i w_i (y_i - m x_i)^2"
LOGIT, BINOMIAL = "y ~ Bernoulli(sigmoid(w*x + b))", "y ~ Binomial(n, theta)"

# Each beside a plainer spelling.
SPELLINGS = [
    (r"u = \sum_{1 \le i \le n} x_i", r"u = \sum_{i=1}^n x_i"),
    (r"u = \sum_{i=1,\ldots,n} x_i", r"u = \sum_{i=1}^n x_i"),
    (r"u = {\displaystyle\sum_{i=1}^{i=n}} x_i", r"u = \sum_{i=1}^n x_i"),
    (r"u = \frac{{\partial L}}{dm}", r"u = \frac{\partial L}{\partial m}"),
    (r"u = \frac{\partial^2 L}{\partial^2 m} (m, b)", r"u = \frac{\partial^2 L}{\partial m^2}"),
    (r"u == v => v = w", r"u = v \implies v = w"),
    (r"u = v \;\;\; v = w", r"u = v, v = w"),
    (r"u = v \;\;\; w", r"u = v w"),
    (r"u = v \cdots\cdots (2.1)", r"u = v"),
    (r"where\ u = v \text{ und } v = w", r"u = v, v = w"),
    (r"所以u = v。", r"u = v"),
    (r"\bbox[red]{u = \red{v}}", r"u = v"),
    (r"\bX^\T \vect{y} = \norm{\yhat}", r"\mathbf{X}^T \mathbf{y} = \|\hat y\|"),
    (r"\underset{n \times 1}{y} = X_{n \times p} \beta", r"y = X \beta"),
    (r"u = {}^t X", r"u = (X)^T"),
    (r"u = W^{[2]T} e^(-z)", r"u = {W^{[2]}}^T e^{-z}"),
    (r"u = [1 \; x]", r"u = (1, x)"),
    (r"m -= \eta g + h", r"m = m - (\eta g + h)"),
    (r"y \mid x \sim \text{i.i.d. } N(0, 1)", r"y \sim N(0, 1)"),
    (r"u = \pmatrix{- x_1 - \cr . \cr . \cr - x_n -}", r"u = \pmatrix{x_1 \\ \vdots \\ x_n}"),
    (r"u = (\frac{\partial}{\partial m}) L", r"u = \frac{\partial}{\partial m} L"),
    (r"u = {\partial L}/{\partial m}", r"u = \frac{\partial L}{m}"),
    (r"\begin{aligned}[t] u &= v % why" + "\n" + r"&= \dots = w \end{aligned}", "u = v = w"),
    (r"u = v = $$ $$w", "u = v = w"),
    (r"min \sum u = \min_m (v)^2", r"\sum u = (v)^2"),
    (r"m \to m - g", r"m := m - g"),
    (r"u = 1{,}200 \cdot 5\%", r"u = 1200 \cdot 0.05"),
    (r"{\Large u = v, \quad v = w} \\ \rule{0pt}{1em}", "u = v, v = w"),
    (r"u = \log\mathopen{}(v)\mathclose{} =^{set} w", r"u = \log(v) = w"),
    (r"u = \begin{Vmatrix} v \end{Vmatrix} + \underset{a number}{w}", r"u = \|v\| + w"),
    (r"\ddot\ell = \hat{m x}", r"\ell'' = \hat m x"),
    ("u $$ $v$ $= w$ $$ u", "u $$ $v = w$ $$ u"),
]

# Right with the first of each «pair», and not with the second.
MEANINGS = [
    (LINE, r"$L = \sum_{k=1}^n (y^k - mx[k] «-¦+» b)^2$"),
    (LINE, r"$L = \frac{1}{|D|}\sum_{(x,y) \in D} (y - mx «-¦+» b)^2$"),
    (LINE, r"$\sum_{i=0}^n y_i = n \bar y$ and $\sum_{i=0}^n x_i = n \bar «x¦y»$"),
    (LINE, r"$L = \sum (y_{obs} - y_{pred})^«2¦3»$"),
    (
        LINE,
        r"$L = \sum (y_i - q x_i - b)^2$ and $\partial L/\partial b = «-¦»2\sum (y_i - q x_i - b)$",
    ),
    (LINE, r"$\hat m = \sum \tilde x_i \tilde y_i / \sum \tilde «x¦y»_i^2$"),
    (LINE, r"$y - \bar y = \hat m (x «-¦+» \bar x)$"),
    (LINE, r"$m_{neu} = m_{alt} «-¦+» \epsilon \frac{\partial L}{\partial m}$"),
    (LINE, r"$m^{(t)} = m^{(t-1)} «-¦+» \eta \sum (m^{(t-1)} x_i + b - y_i) x_i$"),
    (LINE, r"$\Delta m = «-¦»\eta \frac{\partial L}{\partial m}$"),
    (LINE, r"$s_{\hat m}^2 = s^2/S_{«xx¦yy»}$"),
    (LINE, r"$SS_{Total} = SS_{Regression} «+¦-» SS_{Error}$"),
    (LINE, r"$(u - v)^2 = u^2 «-¦+» 2uv + v^2$"),
    (LINE, r"$\frac{d}{dz} f(g(z)) = f'(g(z)) «g'¦g»(z)$"),
    (LINE, "\n| x | y |\n|--|--|\n| 1 | 2 |\n| 2 | 4 |\n| 3 | 5 |\n\n$\\hat m = «1.5¦2.5»$"),
    (LINE, "$x = 2, y = 5, m = 0.5, b = 1.5$\n$\\partial L/\\partial m = «-¦»2(2.5)(2)$"),
    (LINE, ":math:`\\hat b = \\bar y «-¦+» \\hat m \\bar x`"),
    (LINE, "\n**First** we find the best intercept\n- **b = ȳ «-¦+» m x̄**"),
    (
        "Y = a + b*X",
        r"$\sum x_i = \sum (X_i - \bar X)$ and $\hat b = \sum x_i Y_i / \sum «x¦X»_i^2$",
    ),
    (MATRIX, r"$X = U \Sigma V^T$ and $\hat\beta = V \Sigma^{«-1¦2»} U^T y$"),
    (LINE, r"Let $q$ be $\sum «x¦y»_i$, so that $\hat b = \bar y - \hat m q / n$"),
    (LINE, r"$Var(y_i) = E(y_i «-¦+» E(y_i))^2$"),
    (MATRIX, "$\\hat\\beta = (X^T X)^{-1} X^T y = Gy$\nand $E[\\hat\\beta] = G X «¦X^T X»\\beta$"),
    (MATRIX, r"$y = (y_1, \dots, y_n)^T$ and $\hat\beta = \mathbf{(X^t X)^{«-1¦2»}} X^t y$"),
    (MATRIX, r"$\hat y_i = \beta_1 x_{i1} «+¦-» \beta_2 x_{i2}$"),
    (MATRIX, r"$Var(X^Ty) = X^TVar(y)X$ and $Var(Hy) = «¦2»HVar(y)H$"),
    (MATRIX, r"$\hat\beta = X^«+¦T» y$"),
    (MATRIX, r"$X^T X «\succeq¦\preceq» 0$"),
    (MATRIX, "$CX = «¦2»I$\nso $C X \\beta = \\beta$"),
    (MATRIX, r"$\frac{\partial}{\partial v} v^T A v = «2¦»Av$, since A is symmetric"),
    (MATRIX, r"$tr X^T X = «¦2»\|X\|_F^2$"),
    ("y = w @ x", r"$\partial L/\partial w_i = 2\sum_d (\hat y_d «-¦+» y_d) x_{i,d}$"),
    ("y ~ Bernoulli(p)", r"$L(p) = p^{N_H} (1 - p)^{N_T}$ and $\hat p = N_«H¦T» / (N_H + N_T)$"),
    ("y ~ Poisson(lambda)", r"$I_1(\lambda) = «1¦n»/\lambda$"),
    ("y ~ Normal(mu, sigma)", r"$Var(\bar y^2) = «2¦»\sigma^4/n^2 + 4\mu^2\sigma^2/n$"),
    # A function's name alone, and a definition that is read as its uses need.
    (LOGIT, "$C(a, y) = -y \\log a - (1-y) \\log(1-a)$\nso $dC/dz = a «-¦+» y$"),
    (LOGIT, r"$\ell = \sum_i y_i \log p_{w,b}(x_i) «+¦-» (1-y_i) \log(1 - p_{w,b}(x_i))$"),
    (LOGIT, r"$\hat y = Squash(z) = 1/(1 + e^{«-¦»z})$"),
    (
        "y ~ Poisson(lambda)",
        "$f(y; \\lambda) = \\lambda^y e^{-\\lambda}/y!$\n"
        r"so $\partial \log f/\partial \lambda = y/\lambda «-¦+» 1$",
    ),
    (
        "y ~ Normal(mu, sigma)",
        "$G(\\mu, \\sigma) = \\frac{n}{2} \\log 2\\pi\\sigma^2$\n"
        r"so $\partial G/\partial \sigma = «¦2»n/\sigma$",
    ),
    (LINE, "$r = \\hat y - y$\nso $\\partial L/\\partial m = «¦-»2\\sum rx$"),
    (LINE, "$PRSS = \\sum_i r_i^2$\nso $\\partial PRSS/\\partial b = «-¦»2\\sum_i r_i$"),
    (LINE, r"$L(m, b) = \sum_i (\hat f(x_i) «-¦+» y_i)^2 = \sum_i (m x_i + b - y_i)^2$"),
    # What a writer does more than once is a habit.
    (LINE, "$\\sum_i r_i = \\sum_i y_i - m x_i - b$\nso $0 = \\sum_i y_i «-¦+» \\hat y_i$"),
    (LINE, "$\\bar y = \\sum_{i=1}^{30} y_i/n$\nand $\\sum_{i=1}^{30} e_i «x_i¦y_i» = 0$"),
    (LINE, "$L = \\sum_i (y_i - \\hat y_i)^2$\nso $\\partial L/\\partial b = «-¦»2(y - \\hat y)$"),
    (BINOMIAL, r"$\hat\theta = \sum_{j=1}^m y_j/(m «n¦»)$"),
    (BINOMIAL, r"$P(X = y) = \binom{n}{y} \theta^y (1 - «\theta¦p»)^{n - y}$"),
    ("y - 1 ~ Geometric(p)", r"$E(y) = 1/p$ and $Var(y) = (1 - p)/p^«2¦3»$"),
    (MATRIX, r"$\frac{\partial}{\partial X} X^T A X = (A + A«^T¦») X$"),
    (MATRIX, r"$\hat\beta = \arg\min \|y - X\beta\|^2 = (X^T X)^{«-1¦2»} X^T y$"),
    (MATRIX, r"$L = \sum_i (y_i - \beta_0 - \beta_1 x_{i1} - \dots - \beta_p x_{ip})^«2¦4»$"),
    (LINE, "\n[\n\\hat b = \\bar y «-¦+» \\hat m \\bar x\n]"),
    (LINE, r"$$Descent\ step:\ m := m «-¦+» \alpha \, \partial L/\partial m$$"),
    (WEIGHTED, "$w_i = e^{-x_i^2}$\nand $\\hat m = \\sum w_i x_i y_i / \\sum «w_i¦» x_i^2$"),
    (LINE, r"$MSE = \frac1n «\sum_i¦» (y_i - m x_i - b)^2$"),
    (LINE, r"$b := b + \eta \frac2n «\sum_i¦» (y_i - m x_i - b)$"),
    (LINE, r"$\widehat{Var}(x) = \frac1n \sum_i (x_i - \bar x)«^2¦»$"),
    (LINE, r"$\sum_{i=1}^3 r_i^2 = r_1^2 + r_2^2 «+¦-» r_3^2$ and $L = \sum_{i=1}^3 r_i^2$"),
    ("y = X @ W", r"$RSS = (y - XW)^T (y - XW) = y^T y «-¦+» 2 W^T X^T y + W^T X^T X W$"),
    (LINE, r"$$\text{Intercept } (b) = \bar y «-¦+» m \bar x$$"),
    (LINE, r"$$\partial W/\partial \hat b = -2 \sum_i (y_i - \hat b «-¦+» \hat m x_i) = 0$$"),
    (LINE, r"$\bar y = \frac1T \sum «y¦x»_i$"),
    (MATRIX, r"$x_{i0} = 1$ and $Var(\hat\beta) = \sigma_\epsilon^«2¦4» (X^T X)^{-1}$"),
    (MATRIX, "$$X^T e = X^T (y - X\\hat\\beta)$$\nor\n$$X^T y «-¦+» X^T X \\hat\\beta$$"),
    (LINE, "the slope is\n$$S_{«xy¦yy»}/S_{xx}$$"),
    (LINE, "$L = \\sum_i r_i^2$\n\nm = S«xy¦yy»/Sxx\n```python\nm = fit(x)\n```"),
]


def versions(text):
    return [re.sub("«(.*?)¦(.*?)»", rf"\{k}", f"Now {text}") for k in (1, 2)]


def verdicts(model, text):
    return [finding.ok for finding in check_text(*prepare(model, None), text, True)]


@pytest.mark.parametrize("pair", SPELLINGS, ids=lambda pair: pair[0])
def test_two_spellings_read_alike(pair):
    problem, _ = prepare(LINE, None)
    odd, plain = (
        [
            (u.sign, as_written(u.tree))
            for chain in read_chains(problem, f"$${text}$$")
            for u in chain.sides
        ]
        for text in pair
    )
    assert odd == plain != []


@pytest.mark.parametrize(("model", "text"), MEANINGS)
def test_a_notation_is_understood_and_hides_no_slip(model, text):
    right, slipped = versions(text)
    assert set(verdicts(model, right)) == {True}
    assert False in verdicts(model, slipped)


def test_a_sum_amid_words_is_a_claim_and_no_condition():
    assert verdicts(LINE, r"Now $x_i + \sum_{k \ne i} x_k = 1$ holds") == [False]


def test_a_value_that_nothing_works_from_is_no_start():
    assert verdicts(LINE, "Now $x = 2, y = 5$\nand so $m = 2.25$")[-1] is False


def test_a_letter_on_one_line_alone_may_be_a_slip_of_the_pen():
    assert verdicts(LINE, r"Now $\partial L/\partial b = -2\sum (y_i - m q_i - b)$") == [False]
