import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symreg
from symreg.core.arrays.algebra import axes, shape_of
from symreg.core.resolve import resolve
from symreg.core.steps import Scope
from symreg.core.text import to_text
from symreg.proof.meaning import SCALAR, Meaning


def shapes(problem):
    arrays = (name for name in problem.names if name.shape)
    return {name.text: ",".join(map(to_text, axes(shape_of(name)))) for name in arrays}


@pytest.mark.parametrize(
    "text",
    [
        "y = w @ x + b",
        "y = w^T x + b",
        "y = w^Tx + b",
        "y = wᵀx + b",
        "y = w^T*x + b",
        "y = w.T @ x + b",
        "y = np.dot(w, x) + b",
        "y = sum_j w_j*x_j + b",
        "y = Σⱼ wⱼxⱼ + b",
        "y_i = sum_{j=1}^p w_j x_ij + b + ε",
        "y = w1*x1 + w2*x2 + ... + wp*xp + b",
        "h(x) = w₁x₁ + … + wₚxₚ + b",
    ],
)
def test_an_inner_product_is_read_however_it_is_written(text):
    problem = resolve(text)
    assert problem.model_text == "y = w^T @ x + b"
    assert shapes(problem) == {"w": "p", "x": "p"}


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("y = X @ beta + ε", {}, {"x": "p", "beta": "p"}),
        ("Y = X @ W + b", {}, {"y": "k", "W": "p,k", "x": "p", "b": "k"}),
        (
            "h = tanh(W x + b); y = v @ h + c",
            {},
            {"W": "m,p", "x": "p", "b": "m", "h": "m", "v": "m"},
        ),
        ("y = w @ x", {"loss": "sse + 0.5*s*w @ w"}, {"w": "p", "x": "p"}),
        ("y = W @ x + b", {"shapes": {"b": ()}}, {"y": "k", "W": "k,p", "x": "p"}),
        ("norm(A @ x - b)^2", {"params": ["x"]}, {"A": "n,p", "x": "p", "b": "n"}),
        ("norm(X - U @ V^T)^2", {"params": ["U", "V"]}, {"X": "n,m", "U": "n,k", "V": "m,k"}),
        ("x^T inv(S) x", {"params": ["x"]}, {"x": "p", "S": "p,p"}),
        ("(x - mu)^T S^-1 (x - mu)", {"params": ["mu"]}, {"x": "p", "mu": "p", "S": "p,p"}),
        (
            "s = sqrt(mean((x - mean(x))^2) + eps); y = g*(x - mean(x))/s + b",
            {"shapes": {"x": ("d",)}},
            {"y": "d", "g": "d", "x": "d", "b": "d"},
        ),
    ],
)
def test_shapes_come_from_the_operators_and_then_from_letter_case(text, options, expected):
    assert shapes(resolve(text, **options)) == expected


@pytest.mark.parametrize("text", ["y = X*beta", "y = a*x^T + b", "y = T*x^T", "norm(t) = a*t"])
def test_a_model_with_no_operator_on_arrays_stays_scalar(text):
    assert not resolve(text).has_arrays


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("y = Xβ + ε", "y = X @ β + ε"),
        ("y = X'beta", "y = X^T @ beta"),
        ("y_k = sum_j W_kj*x_j + b_k", "y = W @ x + b"),
        ("y_i = sum_j W_ij x_j + b_i", "y = W @ x + b"),
        ("yₖ = Σⱼ Wⱼₖxⱼ", "y = W^T @ x"),
        ("h_k = tanh(sum_j W_kj*x_j); y = sum_k v_k*h_k", "h = tanh(W @ x); y = v @ h"),
        ("sum_j sum_k A_jk*x_j*x_k", "x^T @ (A @ x)"),
        ("sum_k (sum_j A_kj*x_j - b_k)^2", "norm(A @ x - b)^2"),
        ("||A x - b||^2_2 + c ‖x‖₁", "norm(A @ x - b)^2 + c*norm1(x)"),
        ("||A - U V||_F^2", "norm(A - U @ V)^2"),
        ("|| x/||x|| - u ||", "norm(x/norm(x) - u)"),
        ("1/2 x^T A x", "(1/2)*x^T A x"),
        ("J = norm(X @ w - y)^2", "norm(X @ w - y)^2"),
    ],
)
def test_a_textbook_spelling_means_what_the_plain_one_does(typed, plain):
    assert resolve(typed).model_text == resolve(plain).model_text
    assert shapes(resolve(typed)) == shapes(resolve(plain))


def test_the_arguments_of_a_named_loss_are_its_parameters():
    assert resolve("J(w) = w^T A w - b^T w").parameters == ("w",)
    assert resolve("f(x) = x^T A x", params=["x"]).response is None
    assert resolve("L(x) = w @ x").response is not None


def test_dots_up_to_a_number_stand_for_scalar_terms():
    assert resolve("y = b0 + b1*x1 + ... + b4*x4").parameters == ("b0", "b1", "b2", "b3", "b4")


def test_a_class_is_one_hot_and_a_sum_of_parameters_runs_over_their_entries():
    problem = resolve("y = softmax(W @ x + b)", "cross_entropy + s*sum(W^2)")
    assert [column.classes for column in problem.columns] == [None, ()]
    assert to_text(problem.objective).endswith("s*norm(W)**2")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (
            "y = W @ x",
            {"shapes": {"W": ("k", 3), "x": (4,)}},
            '"W" is k × 3, and "x" is a vector of 4',
        ),
        ("y = softmax(W*x)", {}, "write @"),
        ("y = a*(x - mean(x))", {}, "entries of a vector"),
        ("A @ x", {"params": ["x"]}, "must be a scalar"),
        ("trace(A^2)", {}, "ambiguous for a square matrix"),
        ("trace(A^T*A)", {}, "ambiguous"),
        ("y = a1*x1 + ... + bp*xp", {}, "differ only in a subscript"),
        ("y_k = sum_j (x_j - M_kj)^2", {}, "a matrix times a vector"),
        ("y_k = sum_j W_kj*x_j + sum_j V_lj*x_j", {}, "both left without a sum"),
        ("y = sigmoid(w·x + b)", {"shapes": {"x": ("p",)}}, "Write w @ x"),
        ("y = W*x + b", {"shapes": {"W": ("k", "p")}}, "matrix product with @"),
        ("y = a*f'(x)", {}, "a prime is a transpose"),
        ("||A - U @ V||_2", {}, "a vector is needed"),
        ("y = X @ w", {"loss": "norm(X^T @ residual)^2"}, "inside sum"),
        ("y = X @ w", {"loss": "norm(y - mean(y) - X @ w)^2"}, "inside sum"),
        ("x ~ Normal(mu, Sigma); mu ~ Normal(0, 1)", {}, "takes no prior"),
        ("y ~ w @ x", {}, "a formula has no vectors"),
        ("y = w @ x", {"shapes": {"v": ("p",)}}, "not in the model"),
        ("y = W @ x", {"shapes": {"W": (10_000, 10_000)}}, "more than 10,000,000 entries"),
    ],
)
def test_shapes_that_do_not_fit_or_are_in_doubt_are_refused(text, options, cause):
    with pytest.raises(symreg.SymregError, match=cause):
        resolve(text, **options)


PIECES = [
    *"xwWIb2()+-*/^@ ,ᵀ",
    "^T",
    "^-1",
    "...",
    "sum_j ",
    *("w_j", "W_kj", "sum_k ", "b_k", "||", "‖", "_2", "'", "Xβ", "1/2 "),
    "x1",
    "xp",
    "; b = x",
    ".T",
    "[x]",
]
PIECES += [f"{word}(" for word in ("norm", "softmax", "inv", "diag", "dot", "sum", "mean", "tanh")]
scraps = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
SHAPES = [
    "{} @ {}",
    "({})*({})",
    "({} + {})",
    "({})^T ({})",
    "({})/({})",
    "max({}, {})",
    "{}^2 - {}",
]
CALLS = ["norm", "softmax", "inv", "diag", "sum", "mean", "tanh", "logdet", "trace", "norm1"]
formed = st.recursive(
    st.sampled_from([*"xwWUIb2"]),
    lambda parts: (
        st.builds(str.format, st.sampled_from(SHAPES), parts, parts)
        | st.builds("{}({})".format, st.sampled_from(CALLS), parts)
    ),
    max_leaves=6,
)


@settings(max_examples=500)
@given(st.sampled_from(["", "y = ", "y = w @ x + ", "y ~ "]), scraps | formed, formed)
def test_any_text_gives_a_well_formed_problem_or_a_symreg_error(start, text, loss):
    for model in [(start + text, None), ("y = w @ x", "sse + " + loss)]:
        with contextlib.suppress(symreg.SymregError):
            problem = resolve(*model)
            assert Meaning(Scope()).shape(problem.written_out) == SCALAR
            assert problem.model_text
