"""Among words, a line is wrong only with evidence that it was read as it was meant."""

import pytest

from benchmarks.notes import Page, as_written
from benchmarks.notes_slips import slips
from tests.checking.notes.test_lines import faults, kinds

MATRIX = {"model": "y = X @ beta"}
RIDGE = MATRIX | {"loss": "sse + lambda*norm(beta)^2"}
LOGISTIC = {"model": "y = sigmoid(w*x + b)", "loss": "bce"}
SAMPLE = {"model": "x ~ Normal(mu, sigma^2)"}
POISSON = {"model": "x ~ Poisson(lambda)"}
SLOPE = r"The slope is $\hat m = S_{xy}/S_{xx}$." + "\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (SLOPE + r"In standard units $$\hat m = r$$", {}),
        (r"The dullest model predicts $$\hat y_i = \bar y$$", {}),
        (r"Through two points, $$m = \frac{y_2 - y_1}{x_2 - x_1}$$", {}),
        (r"Where the input is its mean, $$\hat y = b + m \bar x$$", {}),
        (r"It is a mistake to write $\sum_i b = b$.", {}),
        (r"A useless line has $R^2 = 0$.", {}),
        (r"Halving it, $$\partial L/\partial b = -\sum_i r_i$$", {}),
        (r"At first $$\partial L/\partial b = -2 (4 + 6 + 7)$$", {}),
        (r"With no penalty $$\hat\beta = (X^T X)^{-1} X^T y$$", RIDGE),
        (r"Our weights take in the bias: $$\hat y = X w$$", {"model": "y = X @ w + b"}),
        (r"With a label of 0, $$L = (\hat y - 0)^2 = 36$$", {}),
        (
            r"Write S for a mean of products: $$m = (S_{xy} - \bar x \bar y)/(S_{xx} - \bar x^2)$$",
            {},
        ),
        (r"Put $\mu = \hat\mu$ first.", SAMPLE),
        (r"With the data as a function, $$E = \sum_i (f(x_i) - \phi(x_i))^2$$", {}),
        (r"We flag a row with $|\hat\epsilon_n| > 3\sigma$.", {}),
        (
            r"So $\hat\sigma^2 = \sum_i (x_i - \bar x)^2/n$. "
            r"We prefer $$\hat\sigma^2 = \sum_i (x_i - \bar x)^2/(n - 1)$$",
            SAMPLE,
        ),
    ],
)
def test_what_the_words_may_have_brought_in_is_not_called_wrong(text, options):
    assert "wrong" not in kinds(text, **options).values()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (r"Call the error $$E = \hat y - y$$", {}),
        (r"Call it $$e^{(i)} = \hat y^{(i)} - y^{(i)}$$", {}),
        (r"\DeclareMathOperator{\best}{arg\,min} $$\hat m = \best_m \sum_i r_i^2$$", {}),
        (r"Hence $\frac{1}{6}(4 + 9 + 25) = 6.33$.", {}),
        (r"We minimise $$\sum_i \epsilon_i^2 = \sum_i (y_i - \hat b - \hat m x_i)^2$$", {}),
        (r"We estimate $$Var(\hat\beta) = s^2 (X^T X)^{-1}$$", MATRIX),
        (r"There is an intercept, so $$\sum_i e_i = 0$$", MATRIX),
        (r"A priori $\beta \sim N(0, \tau^2 I)$.", MATRIX),
        (r"The count gives $$\hat p = y/n$$", {"model": "y ~ Binomial(n, p)"}),
        (r"So $$\hat\beta = (X^T X)^{-1} X^T y$$", {"model": "y ~ Normal(X @ beta, sigma^2)"}),
    ],
)
def test_what_books_commonly_write_passes(text, options):
    assert kinds(text, **options)
    assert not faults(text, **options)


@pytest.mark.parametrize(
    ("options", "form", "right", "wrong"),
    [
        ({}, r"So $R^2 = 1 - \sum_i e_i^2/\sum_i (y_i @)^2$.", r"- \bar y", ""),
        (
            {},
            r"Let $S(m, b) = \sum_i (y_i - b @)^2$. Then $\partial S/\partial b = 0$.",
            "- m x_i",
            "",
        ),
        ({}, r"Let $S(m, @) = \sum_i r_i^2$.", "b", "m"),
        ({}, r"Let $J = \frac{1}{n @} \sum_i r_i^2$.", "", "- 1"),
        ({}, r"So $Var(\hat b) = \sigma^2/n + \bar x^2 Var(\hat @)$.", "m", "b"),
        ({}, r"Step by $m \leftarrow m - \alpha \, \partial L/\partial @$.", "m", "b"),
        ({}, r"Recall $(u - v)(u @ v) = u u - 2 u v + v v$.", "-", "+"),
        (LOGISTIC, r"So $\partial L/\partial b = \sum_i (h(@_i) - y_i)/n$.", "x", "y"),
        ({"model": "x ~ Bernoulli(p)"}, r"So $L = \prod_i p^{x_i} (1 @)^{1 - x_i}$.", "- p", ""),
        (MATRIX, r"So $Var(e) = \sigma^2 (I - H)^2 = \sigma^2 (I @)$.", "- H", ""),
        ({}, r"So $S_{xy} = @ (x_i - \bar x) y_i$.", r"\sum_i", ""),
        (POISSON, r"So $\ell = \sum_i (x_i @ \lambda - \lambda - \log x_i!)$.", r"\log", ""),
        (MATRIX, r"So $y^T e = e@ e$.", "^T", ""),
        (MATRIX, r"So $RSS = \sum_i \epsilon_i^2 = \epsilon@ \epsilon$ and $X^T e = 0$.", "^T", ""),
        (MATRIX, r"So $L = y@ y - 2 \beta^T X^T y + \beta^T X^T X \beta$.", "^T", ""),
        (MATRIX, r"So $\hat\beta = @$.", "(X^T X)^{-1} X^T y", "X^T y (X^T X)^{-1}"),
    ],
)
def test_one_usual_slip_is_evidence(options, form, right, wrong):
    assert not faults(form.replace("@", right), **options)
    assert faults(form.replace("@", wrong), **options) == {1: "wrong"}


def test_the_whole_page_decides_whether_an_example_is_a_row_or_a_column():
    model = r"Let $y = X^T \beta + \epsilon$." + "\n"
    assert faults(model + r"$$\hat\beta = (X^T X)^{-1} X^T y$$", **MATRIX) == {1: "wrong"}
    assert not faults(model + r"$$\hat\beta = (X X^T)^{-1} X y$$", **MATRIX)


def test_a_step_up_the_loss_does_not_pass_because_the_loss_is_defined_later():
    text = r"Step by $w := w + \alpha \, \partial L/\partial w$." + "\n\n\n"
    assert faults(text + r"$$L = \sum_i r_i^2$$", "y = w*x + b") == {1: "wrong"}


def test_a_chain_keeps_one_reading_of_its_names():
    text = r"So $$E[e^T e] = \sigma^2 (n - p) = \sigma^2 n @$$"
    assert not faults(text.replace("@", r"- \sigma^2 p"), **MATRIX)
    assert faults(text.replace("@", ""), **MATRIX) == {1: "wrong"}


def test_a_strict_inequality_does_not_hold_of_equal_sides():
    assert faults("Sxx < sum((x - xbar)^2)")


def test_a_second_value_beside_the_first_does_not_replace_it():
    assert list(faults("Sxx = 10\nSxx = 6")) == [2]


def test_a_singular_matrix_gives_no_traceback():
    assert faults(r"$$\det \begin{pmatrix} 0 & m \\ 0 & b \end{pmatrix} = m b$$") == {1: "wrong"}


def test_slips_are_planted_in_formulas_and_not_in_words_or_free_factors():
    text = r"A well-known sum, $u - v$: $$-2 \sum_{i=1}^n x_i^2 = 0$$"
    assert {slip.planted(text).split("$$")[1] for slip in slips(text)} == {
        r"-2 \sum_{i=2}^n x_i^2 = 0",
        r"-2 \sum_{i=1}^n x_i  = 0",
    }


def test_a_verdict_is_counted_against_its_label():
    page = Page("page", "m = Sxx/Sxy\nb = ybar - m*xbar", "y = m*x + b", labels=("2",))
    outcomes = [as_written(page, finding) for finding in page.findings().values()]
    assert outcomes == ["RIGHT BUT CALLED WRONG", "WRONG BUT PASSED"]


def test_a_letter_beside_its_own_mean_is_no_deviation():
    text = r"For $Y = b + m X$, $$\hat m = \sum_i (x_i - \bar x)(y_i - \bar y)/\sum_i (x_i @)^2$$"
    assert not faults(text.replace("@", r"- \bar x"), "Y = b + m*X")
    assert faults(text.replace("@", ""), "Y = b + m*X") == {1: "wrong"}


def test_a_star_sets_an_estimate_apart_from_its_parameter():
    text = r"Put the model in: $$\beta^* = (X^T X)^{-1} X^T (X \beta @)$$"
    assert not faults(text.replace("@", r"+ \epsilon"), **MATRIX)
    assert faults(text.replace("@", ""), **MATRIX)


def test_a_derivative_that_is_set_to_zero_may_be_written_at_the_estimates():
    text = r"Let $L = \sum_i r_i^2$. "
    text += r"We need $$\partial L/\partial b = -2 \sum_i (y_i - \hat b @ \hat m x_i) = 0$$"
    assert not faults(text.replace("@", "-"))
    assert faults(text.replace("@", "+")) == {1: "wrong"}


def test_a_hat_on_a_function_of_the_parameter_is_its_value_at_the_estimate():
    text = r"The mean wait is $\theta = 1/r$." + "\n" + r"It is estimated by $\hat\theta = @$."
    model = "x ~ Exponential(r)"
    assert not faults(text.replace("@", r"1/\hat r"), model)
    assert 2 in faults(text.replace("@", r"\hat r"), model)


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (
            [
                r"One toss has $$f(x; p) = p^x (1 - p)^{1 - x}$$",
                r"Its score is $$\frac{\partial \log f}{\partial p} = x/p - (1 - x)/(1 - p)$$",
            ],
            {"model": "x ~ Bernoulli(p)"},
        ),
        (
            [r"Add up: $$\nabla E = \frac{\partial E}{\partial w} = \sum_i (\hat y_i - y_i) x_i$$"],
            {"model": "y = sigmoid(w @ x)", "loss": "bce"},
        ),
        (
            [
                r"Take $Y = X\beta + \epsilon$.",
                r"It is linear, so $$Var(\hat\beta) = Var(Hy)$$",
                "",
                "",
                r"Recall that $H = (X^T X)^{-1} X^T$ here.",
            ],
            {"model": "Y = X @ beta"},
        ),
        (
            [r"So $$\frac{\partial \hat y}{\partial z} = \frac{\partial \sigma}{\partial z}$$"],
            LOGISTIC,
        ),
        (
            [
                r"Our points are $(1, 2), (2, 3), (3, 5)$.",
                r"We start at $m = 0$, $b = 0$ and $\alpha = 0.01$.",
                r"Step by $$b = b - \alpha \frac{\partial L}{\partial b} = 0 - 0.01 (-20) = 0.2$$",
                r"That leaves $$b = 0.2$$",
            ],
            {},
        ),
    ],
)
def test_what_another_line_explains_is_not_called_wrong(lines, options):
    assert "wrong" not in kinds("\n".join(lines), **options).values()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (r"So $\partial \ell/\partial \sigma = \partial \ell/\partial \sigma + 0$", POISSON),
        (r"Let $\epsilon_i \sim N(0, \sigma)$.", {}),
        (r"Take $$L = (y_i - m x_i - b)^2$$ and $$\bar y = \sum_i y_i/n$$", {}),
        (
            r"So $$L = \prod_i \lambda e^{-\lambda x_i}$$ and "
            r"$$L = n \log\lambda - \lambda \sum_i x_i$$",
            {"model": "x ~ Exponential(lambda)"},
        ),
        (r"So $\sum_i r_i = \sum_i y_i - m x_i - b$.", {}),
        (r"So $$\frac{\partial}{\partial m} b m^2 + m b = 2 b m + b$$", {}),
        (
            r"Take $$L = \sum_i r_i^2$$ and $$\partial L/\partial b = -2 (y_i - \hat y_i)$$",
            {},
        ),
    ],
)
def test_what_may_be_a_slip_or_a_notation_is_not_checked(text, options):
    assert faults(text, **options) == {1: "unchecked"}


def test_a_name_that_no_right_line_has_held_makes_no_line_wrong():
    text = (
        r"Compare $$L_{sq} = \frac12 (y - \hat y)^2$$" + "\n"
        r"Then $$\frac{dL_{sq}}{dz} = \frac{dL_{sq}}{d\hat y} \frac{d\hat y}{dz}"
        r"= (\hat y - y) \hat y (1 - \hat y)$$"
    )
    assert "wrong" not in kinds(text, **LOGISTIC).values()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (r"So $E(\hat b) = m$.", {}),
        (r"So $\frac{\partial^2 L}{\partial b} = 2n$.", {}),
        (r"Let $\epsilon_i \sim N(0, \sigma)$, so $y_i \sim N(m x_i + b, \sigma^2)$.", {}),
    ],
)
def test_a_slip_that_no_notation_explains_is_wrong(text, options):
    assert faults(text, **options) == {1: "wrong"}


def test_a_slip_in_a_definition_shows_where_a_later_line_needs_the_usual_meaning():
    text = r"Let $e_i = y_i - \hat m - \hat m x_i$." + "\n" + r"Then $\sum_i e_i = 0$."
    assert kinds(text) == {1: "wrong", 2: "stationary"}


def test_no_line_is_wrong_where_most_lines_do_not_fit_the_model():
    slip = r"So $$\hat b = \bar y + \hat m \bar x$$"
    strange = r"Here $$q_i^2 = u x_i$$" + "\n" + r"and $$v w = q_i + 3u$$" + "\n"
    assert kinds(slip) == {1: "wrong"}
    assert kinds(strange + slip) == dict.fromkeys((1, 2, 3), "unchecked")


def test_rows_that_run_together_are_not_wrong():
    rows = "So $$\\sum_i e_i = 0\n\\hat b = \\bar y - \\hat m \\bar x$$"
    assert "wrong" not in kinds(rows).values()


def test_a_loss_with_the_other_sign_is_wrong_only_if_a_later_line_needs_the_usual_one():
    loss = r"Let $$J = \frac1n \sum_i (y_i \log p_i + (1 - y_i) \log(1 - p_i))$$" + "\n"
    slope = r"Then $$\partial J/\partial b = \frac1n \sum_i (@)$$"
    assert not faults(loss + slope.replace("@", "y_i - p_i"), **LOGISTIC)
    assert faults(loss + slope.replace("@", "p_i - y_i"), **LOGISTIC) == {1: "wrong"}


def test_a_bracket_keeps_a_product_under_its_slash():
    assert kinds("m*(m + b)/(m(m + b)) = 1") == {1: "proved"}
