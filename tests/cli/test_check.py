import json

import pytest

LINE = "y = m*x + b"


def test_the_status_says_whether_a_formula_is_right(run):
    assert run("check", LINE, "--gradient", "b=-2*sum(y - m*x - b)").status == 0
    result = run("check", LINE, "--gradient", "m=2*sum(x*(y - m*x - b))", "--gradient", "b=0")
    assert result.status == 1
    assert "The sign is flipped" in result.out


def test_json_gives_each_line_of_steps_its_number(run, tmp_path):
    steps = tmp_path / "steps.txt"
    steps.write_bytes(b"\xef\xbb\xbfdL/db = -2*sum(r)\r\n\r\n = 2*sum(r)\r\n = ???\r\n")
    result = run("check", LINE, "--steps", steps, "--json")
    report = json.loads(result.out)
    assert (result.status, report["ok"]) == (1, False)
    assert [(f["line"], f["ok"]) for f in report["findings"]] == [(1, True), (3, False), (4, False)]
    assert report["findings"][2]["message"].startswith("Unread")


def test_the_table_is_printed_in_korean(run):
    result = run("check", LINE, "--lang", "ko")
    assert result.status == 0
    assert "경사 하강법" in result.out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "no equation"),
        (b"m = \xb1\xe2", "UTF-8"),
        (b" " * 400_000, "longer than"),
    ],
    ids=range(4),
)
def test_a_file_with_nothing_to_check_is_bad_input(run, tmp_path, content, words):
    if content is not None:
        (tmp_path / "steps.txt").write_bytes(content)
    result = run("check", LINE, "--steps", tmp_path / "steps.txt")
    assert result.status == 2
    assert words in result.err


def test_a_definition_that_nothing_rests_on_does_not_pass(run, tmp_path):
    (tmp_path / "steps.txt").write_text("u = m*x + 1")
    result = run("check", LINE, "--steps", tmp_path / "steps.txt")
    assert result.status == 1
    assert "Not checked" in result.out
