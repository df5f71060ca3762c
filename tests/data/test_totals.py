import io

import numpy as np
import pandas as pd
import pytest

from symreg.core.errors import DataError

BODY = "shop,x,y,staff\nA,1,3,2\nB,2,4,2\nC,4,9,3\nD,7,14,5\n"


@pytest.mark.parametrize(
    ("foot", "label"),
    [
        ("Total,14,30,12", "Total"),
        ("합계,14,30,", "합계"),
        ("Yhteensä,14,30,12", "Yhteensä"),
        ("Grand total,,30,", "Grand total"),
        ("Total,3.1,6.2,12", "Total"),
        ("Average,3.5,7.5,3", "Average"),
        ("Mean,4,8,", "Mean"),
        ("Sum,14,30,\nSD,3,5,\nMin,1,3,\nMax,7,14,\nMedian,3,6.5,\nN,4,4,", "Sum"),
        ("Total,14,30,12\nSD,2.6,5.1,1.4\n\nSource: the tills", "Total"),
    ],
)
def test_a_row_of_totals_is_refused_by_name(foot, label, write, read):
    with pytest.raises(DataError, match=f'row 6: "{label}" sums up'):
        read(write(BODY + foot))


def test_a_row_of_totals_is_refused_in_a_frame_its_index_and_parquet(read, tmp_path):
    frame = pd.read_csv(io.StringIO(BODY + "Total,14,30,12"))
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, frame.set_index("shop"), frame.to_dict("list"), tmp_path / "t.parquet"):
        with pytest.raises(DataError, match='row 5: "Total"'):
            read(data)


def test_a_row_of_totals_is_refused_in_a_stream(streaming, write, read):
    with pytest.raises(DataError, match='row 502: "Total"'):
        read(write("shop,x,y\n" + "A,1,2\n" * 500 + "Total,500,1000\n"))


@pytest.mark.parametrize("label", ["Total", "World"])
@pytest.mark.parametrize("size", [12, 3000])
def test_a_rounded_sum_in_one_column_is_refused_under_any_label(
    label, size, streaming, read, tmp_path
):
    y = np.random.default_rng(0).uniform(1, 2, size)
    names = [*map("r{}".format, range(size)), label]
    frame = pd.DataFrame({"name": names, "x": np.arange(size + 1), "y": [*y, y.sum()]}).round(1)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=500)
    frame.to_csv(tmp_path / "t.csv")
    for data in (frame, tmp_path / "t.parquet", tmp_path / "t.csv"):
        with pytest.raises(DataError, match=f'"{label}" sums up'):
            read(data)


def test_doses_that_double_are_no_total(read):
    doses = {"tube": list("ABCDEFGHIJKL"), "x": 2 ** np.arange(12), "y": np.arange(12)}
    assert len(read(doses)[0]) == 12


@pytest.mark.parametrize(
    "foot",
    [
        *("Total,5,11,4", "E,14,29,12", "average,3,7,1\naverage,3.4,7.4,1", ",14,30,12"),
        "All Saints,5,11,3",
    ],
)
def test_a_last_row_that_is_no_labelled_total_is_fitted(foot, write, read):
    assert read(write(BODY + foot))[0][4] == float(foot.split(",")[1])
