import io
from collections import Counter
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

import symreg
from benchmarks.summary_rows import HONEST, observations, with_summaries
from symreg.api.prepare import prepare
from symreg.core.errors import DataError, OptionError
from symreg.data.batch import Batch
from symreg.data.source import Local
from symreg.data.summaries.leads import FOOTER, Leads, leads_in
from symreg.data.summaries.outline import outline
from symreg.data.summaries.search import summary_rows

BODY = "shop,x,y\nA,1,3\nB,2,4\nC,4,9\nD,7,14\n"


@pytest.mark.parametrize(
    ("foot", "rows"),
    [
        ("Total,14,30", "row 6"),
        (",14,30", "row 6"),
        ("Yhteensä,14,30", "row 6"),
        ("Total,2.5,30", "row 6"),
        ("평균,3.5,7.5", "row 6"),
        ("Mean,4,8", "row 6"),
        ("Total,,30\nAverage,3.5,7.5", "row 7"),
        ("Sum,14,30\nSD,3,5\nMin,1,3\nMax,7,14\nMedian,3,6.5\nN,4,4", "rows 6, 7, 8, 9, 10, 11"),
        ("Total,14,30\nSD,2.6,5.1\n\nSource: the tills", "rows 6, 7"),
    ],
)
def test_summary_rows_are_refused_by_number_or_dropped_or_kept(foot, rows, write, read):
    path = write(BODY + foot)
    with pytest.raises(DataError, match=f"t.csv, {rows}: .*--summary-rows drop"):
        read(path)
    assert read(path, summary_rows="drop") == [[1, 2, 4, 7], [3, 4, 9, 14]]
    assert len(read(path, summary_rows="keep")[0]) == 4 + len(rows.split(","))


@pytest.mark.parametrize(
    "foot", ["Total,5,11", "E,14,29", "average,3,7\naverage,3.4,7.4", "All Saints,5,11", "E,7,14"]
)
def test_a_last_row_that_sums_up_nothing_is_fitted_whatever_its_label(foot, write, read):
    assert read(write(BODY + foot))[0][4] == float(foot.split(",")[1])


def test_a_label_decides_where_the_numbers_may_be_chance(read, tmp_path):
    frame = pd.read_csv(io.StringIO("shop,x,y\nA,1,2\nB,2,4\nTotal,3,6"))
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, frame.set_index("shop"), frame.to_dict("list"), tmp_path / "t.parquet"):
        with pytest.raises(DataError, match="row 3:"):
            read(data)
    assert read(frame.replace("Total", "C")) == [[1, 2, 3], [2, 4, 6]]


@pytest.mark.parametrize("size", [12, 3000])
def test_a_rounded_sum_in_one_column_is_refused(size, read):
    y = np.random.default_rng(0).uniform(10, 20, size)
    with pytest.raises(DataError, match=f"row {size + 1}:"):
        read({"x": np.arange(size + 1), "y": np.round([*y, y.sum()], 1)})


def test_a_total_includes_rows_that_are_left_out_and_is_no_level(write):
    path = write("g,x,y\na,1,12.1\nb,,13.9\na,4,18.2\nb,5,19.8\nb,7,24.1\nSum,17,88.1\n")
    problem, rows = prepare("y ~ x + g", path, summary_rows="drop")
    assert (problem.levels, rows.count, rows.dropped) == ((("g", ("a", "b")),), 4, 1)


def test_every_result_counts_the_summary_rows_that_were_dropped(write):
    path = write(BODY + "Total,14,30")
    for command in (symreg.fit, symreg.check):
        result = command("y = m*x + b", path, summary_rows="drop")
        assert result.to_json()["summary_rows"] == 1
        assert "summary row" in str(result).lower()


def test_the_option_takes_only_drop_or_keep(read):
    with pytest.raises(OptionError, match="drop or keep"):
        read({"x": [1], "y": [1]}, summary_rows="yes")


@pytest.fixture(scope="module")
def long():
    rng = np.random.default_rng(3)
    x = rng.uniform(1, 9, 9000).round(2)
    return np.column_stack([x, (2 * x + 10 + rng.normal(size=9000)).round(2)])


def subtotalled(rows, size):
    return [block for group in np.split(rows, len(rows) // size) for block in (group, group.sum(0))]


LAYOUTS = {
    "total last": lambda r: [r, r.sum(0)],
    "total first": lambda r: [r.sum(0), r],
    "total in the middle": lambda r: [r[:4000], r.sum(0), r[4000:]],
    "statistics": lambda r: [r, r.mean(0).round(4), np.median(r, 0), r.std(0, ddof=1).round(4)],
    "no mean": lambda r: [r, np.median(r, 0), r.min(0), r.max(0), r.std(0, ddof=1).round(4)],
    "subtotals of 150": lambda r: subtotalled(r, 150),
    "subtotals of 1500, and a total": lambda r: [*subtotalled(r, 1500), r.sum(0)],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_long_table_is_screened_in_memory_in_a_stream_and_on_dask(
    layout, long, read, tmp_path, monkeypatch
):
    frame = pd.DataFrame(np.vstack(layout(long)), columns=["x", "y"])
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=3000)
    monkeypatch.setattr("symreg.data.table.MAX_HELD", 0)
    monkeypatch.setattr("symreg.data.arrow._SPAN", 3000)
    for data in (frame, tmp_path / "t.parquet", dd.from_pandas(frame, npartitions=3)):
        with pytest.raises(DataError, match="sum up other rows"):
            read(data)
        assert read(data, summary_rows="drop") == long.T.tolist()


def test_each_file_may_have_its_own_total(long, read, tmp_path):
    for k, rows in enumerate(np.split(long[:30], 3)):
        table = np.vstack([rows, rows.sum(0)])
        np.savetxt(tmp_path / f"{k}.dat", table, "%.2f", header="x y")
    with pytest.raises(DataError, match=r"0\.dat, row 12:"):
        read(tmp_path)
    assert read(tmp_path, summary_rows="drop") == long[:30].T.tolist()


def test_screening_a_stream_costs_no_pass(long, tmp_path, monkeypatch):
    passes, fold = [], Local.fold
    monkeypatch.setattr(Local, "fold", lambda *args: passes.append(1) or fold(*args))
    monkeypatch.setattr("symreg.data.table.MAX_HELD", 0)
    np.savetxt(tmp_path / "t.dat", np.vstack([long, long + 1]), "%.2f", header="x y")
    assert (prepare("y ~ x", tmp_path / "t.dat")[1].count, len(passes)) == (18_000, 1)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3], [2, 4, 6]),
        ([1, 2, 3], [1, 4, 5]),
        ([1, 2, 3] * 20, [2.1, 3.9, 6.0] * 20),
        ([0, 1, 2, 3], [1, 3, 5, 9]),
        ([0, 10, 20, 30, 60], [0, 0.101, 0.199, 0.302, 0.602]),
        ([150, 200, 150, 200, 175], [39.3, 40.9, 40.0, 41.8, 40.5]),
        (2 ** np.arange(12), 3 * 2 ** np.arange(12)),
        (np.linspace(-3, 3, 21), 2.345 + np.linspace(-3, 3, 21) ** 3),
        ([1, 2, 3, 5, 8, 13, 21, 34, 55], [2, 3, 5, 8, 13, 21, 34, 55, 89]),
    ],
)
def test_series_and_centre_points_are_observations(x, y, read):
    assert len(read({"x": x, "y": y})[0]) == len(x)


@pytest.mark.parametrize("make", HONEST)
def test_honest_tables_lose_no_row(make):
    rng = np.random.default_rng(5)
    tables = [make(rng) for _ in range(40)]
    assert [len(observations(table)) for table in tables] == [len(table) for table in tables]


def test_nearly_all_unlabelled_totals_are_dropped_exactly():
    rng = np.random.default_rng(5)
    outcomes = [
        np.array_equal(observations(np.vstack(blocks)), rows)
        for _ in range(12)
        for kind, rows, blocks in with_summaries(rng)
        if "total" in kind
    ]
    assert np.mean(outcomes) >= 0.95


def test_past_the_limit_a_total_is_dropped_and_many_subtotals_are_refused(long, read, monkeypatch):
    monkeypatch.setattr("symreg.data.summaries.screen._MAX_SEARCHED", 5000)
    x, y = np.vstack([long, long.sum(0)]).T
    assert read({"x": x, "y": y}, summary_rows="drop") == long.T.tolist()
    x, y = np.vstack(subtotalled(long, 6)).T
    with pytest.raises(DataError, match="at most 5,000 rows"):
        read({"x": x, "y": y}, summary_rows="drop")


@pytest.mark.parametrize("size", [12, 3000])
@pytest.mark.parametrize(
    "layout",
    [
        lambda r: [r, r.sum(0)],
        lambda r: [r.mean(0), r],
        lambda r: [r, r.std(0, ddof=1).round(3), r.mean(0).round(3)],
        lambda r: subtotalled(r, len(r) // 3),
        lambda r: [r, r.min(0), r.max(0), r.mean(0)],
        lambda r: [r, [r[:, 0].mean() + 1, r[:, 1].sum()]],
        lambda r: [r, [r[:, 0].sum(), r[:, 1].mean() + 1]],
    ],
)
def test_summaries_of_unrounded_data_are_refused(layout, size, read):
    x, y = np.vstack(layout(np.random.default_rng(1).uniform(1, 9, (size, 2)))).T
    with pytest.raises(DataError, match="sum up other rows"):
        read({"x": x, "y": y})


def is_clear(table, has_labels=True):
    return not leads_in(table.T.copy(), None, lambda _: has_labels)


def outlined(table):
    return outline(Batch("t", range(1, len(table) + 1), {}), list(table.T), None)


def searched_in_full(table, labels):
    """With every row a lead, and none passed over."""
    size = len(table)
    masks = np.ones((2, 3, 2, size), bool), np.ones((2, 1, min(FOOTER, size - 2)), bool)
    return summary_rows(outlined(table), Leads(*masks, True), labels)


@pytest.mark.parametrize(("digits", "gaps"), [(0, 0), (1, 0), (3, 0), (15, 0), (1, 0.15)])
def test_a_table_in_which_the_search_would_find_a_row_always_has_a_lead(digits, gaps):
    rng = np.random.default_rng(digits)
    quantiles = [partial(np.quantile, q=q) for q in (0, 0.25, 0.5, 0.75, 1)]
    spreads = [np.ptp, np.std, partial(np.std, ddof=1), partial(np.var, ddof=1), sem]
    statistics = [np.sum, np.mean, *quantiles, *spreads]
    outcomes = Counter()
    for _ in range(120):
        shape = rng.choice([4, 9, 30, 200]), rng.integers(1, 5)
        rows = rng.normal(rng.choice([0, 500]), 10 ** rng.uniform(1, 2), shape).round(digits)
        end = rng.choice([len(rows), len(rows), rng.integers(2, len(rows))])
        if gaps:
            rows[rng.random(rows.shape) < gaps * (end > 8)] = np.nan
        chosen = rng.choice(statistics, rng.choice([0, 1, 1, 3]))
        foot = [[f(column[column == column]) for column in rows[:end].T] for f in chosen]
        table = np.vstack([rows[:end], *foot, rows[end:]]).round(digits)[:: rng.choice([1, -1])]
        outcomes[is_clear(table), searched_in_full(table, labels=len).any()] += 1
    assert not outcomes[True, True]
    assert min(outcomes[True, False], outcomes[False, True]) > 10


def survey(rng, size):
    """Two indicators, a count and an age."""
    columns = rng.random(size) < 0.4, rng.random(size) < 0.2, rng.poisson(3, size)
    return np.column_stack([*columns, rng.integers(18, 90, size)]).astype(float)


def test_a_table_of_indicators_is_spared_a_search_that_would_find_nothing():
    rng = np.random.default_rng(0)
    for _ in range(25):
        rows = rng.random((100, rng.integers(1, 5))) < rng.uniform(0.25, 0.75)
        table = np.vstack([rows, rows.min(0), rows.mean(0).round(), rows.max(0)])
        assert is_clear(table, has_labels=False)
        assert not searched_in_full(table, labels=lambda _: 0).any()


def test_among_small_counts_the_rows_that_are_passed_over_would_not_convince():
    rng, outcomes = np.random.default_rng(0), Counter()
    statistics = [np.sum, np.mean, np.min, np.median, np.max, np.std]
    for _ in range(100):
        rows = survey(rng, rng.choice([12, 40, 200]))[:, rng.choice(4, rng.integers(1, 4), False)]
        foot = rng.choice(statistics, rng.integers(4), False)
        groups = np.array_split(rows, rng.choice([1, 1, 6]))
        table = np.vstack([part for g in groups for part in (g, *(f(g, 0) for f in foot))])
        table = table.round(rng.integers(2))[:: rng.choice([1, -1])]
        found = summary_rows(outlined(table), leads_in(table.T, None), None)
        assert found.tolist() == searched_in_full(table, labels=lambda _: 0).tolist()
        outcomes[found.any()] += 1
    assert min(outcomes[True], outcomes[False]) > 20


def with_means_by_treatment(rows):
    groups = np.split(rows[np.argsort(rows[:, 0])], 20)
    return [part for group in groups for part in (group, group.mean(0).round(1))]


def with_extremes(rows):
    rows[7, -1], rows[9, -1] = 3, 104
    return [rows, rows.min(0), rows.max(0)]


def with_sums_of_rare_events(rows):
    rows[:, :2] = np.arange(len(rows))[:, None] % [7, 11] == 0
    return [part for group in np.split(rows, 40) for part in (group, group.sum(0))]


@pytest.mark.parametrize(
    "layout", [with_means_by_treatment, with_extremes, with_sums_of_rare_events]
)
def test_summaries_that_leave_an_indicator_at_0_and_1_are_not_cleared(layout):
    rows = survey(np.random.default_rng(1), 200)
    rows[:, 0] = np.arange(200) % 2
    table = np.vstack(layout(rows))[:, [0, 3]]
    assert set(table[:, 0]) == {0, 1}
    assert not is_clear(table, has_labels=False)


@pytest.mark.parametrize("way_up", [1, -1])
def test_observations_beside_a_mean_are_not_dropped_with_it(way_up, read):
    for seed in range(15):
        rows = survey(np.random.default_rng(seed), 200)[:, [0, 2]]
        x, y = np.vstack([rows, rows.mean(0).round(2)])[::way_up].T
        who = [*map(str, range(200)), "Mean"][::way_up]
        assert read({"who": who, "x": x, "y": y}, summary_rows="drop") == rows[::way_up].T.tolist()


@pytest.mark.parametrize("seed", [78, 450])
def test_last_counts_that_happen_to_be_quartiles_are_not_dropped_with_their_mean(seed):
    counts = survey(np.random.default_rng(seed), 200)[:, [2]]
    assert observations(np.vstack([counts, counts.mean(0).round(2)])).tolist() == counts.tolist()


def test_a_label_marks_a_mean_that_was_rounded_to_0_and_1(read):
    rows = survey(np.random.default_rng(2), 200)
    columns = dict(zip("xy", np.vstack([rows, rows.mean(0).round()]).T[[3, 0]], strict=True))
    read(columns)
    with pytest.raises(DataError, match=" 201: the numbers sum up"):
        read({"who": [*map(str, range(200)), "Mean"]} | columns)


@pytest.mark.parametrize("digits", [2, 4, 15])
def test_an_exact_curve_is_never_taken_for_a_summary(digits):
    rng = np.random.default_rng(2)
    curves = (np.tanh, np.sinc, np.sin, np.square, abs, lambda z: np.exp(-z * z))
    for curve in curves * 8:
        x = np.linspace(rng.choice([0, -10, 1]), 10, rng.choice([9, 21, 60]))
        y = rng.choice([0, 1]) + 3 * curve((x - rng.choice([0, 2, 5])) / rng.choice([0.375, 1, 4]))
        table = np.column_stack([x, y.round(digits)])
        assert len(observations(table)) == len(table)


def test_small_counts_that_happen_to_equal_the_quartiles_are_observations():
    draws = np.random.default_rng(0).geometric(0.2, (1000, 200)) - 1
    for column in draws[[516, 517, 518, 923, 924, 925]]:
        assert len(observations(column[:, None])) == len(column)


def test_a_description_of_small_counts_is_still_dropped():
    counts = np.random.default_rng(0).geometric(0.2, 200) - 1
    foot = pd.Series(counts).describe().round(2)
    assert observations(np.r_[counts, foot][:, None]).ravel().tolist() == counts.tolist()


def test_small_counts_are_no_footer_of_the_few_rows_beside_them():
    y = [9, 1, 4, 9, 4, 1, 6, 2, 3, 2, 5, 8]
    assert symreg.fit("y = c", {"y": y}).params["c"] == pytest.approx(sum(y) / len(y))
