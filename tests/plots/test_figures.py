import matplotlib
import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from matplotlib.text import Text

import symreg
from symreg.plots import KINDS

rng = np.random.default_rng(3)
X = np.sort(rng.uniform(0, 4, 30))
Y = 2 * X + 1 + rng.normal(0, 0.8, 30)
LINE = ("y = m*x + b", {"x": X, "y": Y})
PEER = sm.OLS(Y, sm.add_constant(X)).fit()


def drawn(figure, label):
    artists = (a for ax in figure.axes for a in (*ax.lines, *ax.collections))
    return next(artist for artist in artists if artist.get_label() == label)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_drawn_with_names_kept_as_text(kind, tmp_path):
    before = dict(matplotlib.rcParams)
    data = {r"$\x$": X, "$y_$": Y}
    figure = symreg.plot(r"`$y_$` = m*`$\x$` + b", data, kind=kind, output=tmp_path / "f.png")
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    assert any(text.get_text() for text in figure.findobj(Text))
    assert dict(matplotlib.rcParams) == before


def test_the_bands_are_those_of_statsmodels():
    figure = symreg.plot(*LINE, kind="fit")
    ends = PEER.get_prediction([[1, X[0]], [1, X[-1]]])
    for label, obs in (("95% confidence interval", False), ("95% prediction interval", True)):
        heights = drawn(figure, label).get_paths()[0].vertices[:, 1]
        expected = ends.conf_int(obs=obs)
        assert (heights.min(), heights.max()) == pytest.approx((expected.min(), expected.max()))


def test_each_square_is_square_and_as_tall_as_its_error():
    figure = symreg.plot(*LINE, kind="squares")
    figure.draw_without_rendering()
    squares = figure.axes[0].patches
    assert [square.get_height() for square in squares] == pytest.approx(PEER.resid)
    on_page = [square.get_window_extent() for square in squares]
    assert [abs(box.width / box.height) for box in on_page] == pytest.approx([1] * 30)


def test_the_path_is_the_textbook_loop():
    figure = symreg.plot(*LINE, kind="contour", rate=0.002, max_steps=20, start={"m": 4, "b": -1})
    design, path = np.column_stack([X, np.ones(30)]), [np.array([4.0, -1.0])]
    for _ in range(20):
        path.append(path[-1] - 0.002 * 2 * design.T @ (design @ path[-1] - Y))
    assert drawn(figure, "descent").get_xydata() == pytest.approx(np.array(path))


def test_of_three_rates_only_the_best_arrives():
    figure = symreg.plot("(x - 3)^2 + 4", kind="rates")
    slow, best, wild = (abs(ax.lines[1].get_xdata()[-1] - 3) for ax in figure.axes)
    assert best < 1e-9 < slow < 3 < wild


def test_training_error_falls_with_degree_while_held_out_error_rises():
    figure = symreg.plot(*LINE, kind="overfit")
    training, held_out = (line.get_ydata() for line in figure.axes[0].lines)
    assert (np.diff(training) < 0).all()
    assert held_out[-1] > held_out[0] > training[0]


@pytest.mark.parametrize("loss", ["sse", "huber(1)", "mae"])
def test_each_panel_takes_the_other_inputs_out_of_the_data(loss):
    z = np.cos(np.arange(30))
    figure = symreg.plot("y ~ x + z", {"x": X, "z": z, "y": 2 * X + 50 * z + Y / 1e4}, loss=loss)
    heights = drawn(figure, "data, adjusted").get_offsets().data[:, 1]
    assert heights == pytest.approx(2 * X + 50 * z.mean(), abs=0.01)


@pytest.mark.parametrize("model", ["y = V*x/(K + x)", "y = a*exp(b*x)"])
def test_the_best_rate_and_the_default_path_arrive_for_a_curve(model):
    data = {"x": X, "y": np.sqrt(abs(Y))}
    best = list(symreg.fit(model, data).params.values())
    for kind, panel in (("contour", 0), ("rates", 1)):
        lines = symreg.plot(model, data, kind=kind).axes[panel].lines
        assert np.vstack([line.get_xydata() for line in lines[:2]])[-1] == pytest.approx(best, 0.03)


def test_weighted_rows_are_not_given_one_bell_curve():
    with pytest.raises(symreg.OptionError, match="weights"):
        symreg.plot(*LINE, loss="sum(x*residual^2)", kind="likelihood")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["fit", "correlation"])
def test_long_names_stay_inside_the_figure(kind):
    name = "average monthly spend on advertising in thousands of dollars, net of all rebates"
    figure = symreg.plot(f"y ~ `{name}` + z", {name: X, "z": X**2, "y": Y}, kind=kind)
    figure.draw_without_rendering()
    assert all(
        figure.bbox_inches.padded(0.05).contains(*p) for p in figure.get_tightbbox().corners()
    )


def test_a_figure_goes_on_the_axes_given():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert symreg.plot(*LINE, kind="residuals", ax=right) is figure
    assert right.collections[0].get_offsets().data[:, 1] == pytest.approx(PEER.resid)
    assert not left.has_data()


def test_a_large_table_is_sampled_and_says_so():
    x = rng.uniform(0, 5, 50_000)
    figure = symreg.plot("y = m*x", {"x": x, "y": x + rng.normal(size=len(x))})
    assert len(drawn(figure, "2,000 of 50,000 rows").get_offsets()) == 2000


@pytest.mark.filterwarnings("error")
def test_korean_labels_have_their_glyphs_or_name_a_font(monkeypatch, tmp_path):
    fonts = matplotlib.font_manager.fontManager
    if any(font.name == "NanumGothic" for font in fonts.ttflist):
        figure = symreg.plot(*LINE, kind="residuals", lang="ko", output=tmp_path / "f.png")
        assert figure.axes[0].get_ylabel() == "잔차"
    monkeypatch.setattr(fonts, "ttflist", [f for f in fonts.ttflist if "DejaVu" in f.name])
    with pytest.raises(symreg.OptionError, match="fonts-nanum"):
        symreg.plot(*LINE, lang="ko")


@pytest.mark.parametrize(
    ("model", "kind", "message"),
    [("y = a*x^2 + b*x + c", "contour", "--set"), ("y = m*x", "contor", 'mean "contour"')],
)
def test_a_figure_that_does_not_apply_says_why(run, tmp_path, model, kind, message):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,3\n3,7\n5,8\n")
    done = run("plot", model, tmp_path / "d.csv", "--kind", kind, "-o", tmp_path / "f.png")
    assert done.status == 2
    assert message in done.err
