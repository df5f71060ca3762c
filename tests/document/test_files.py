import os
import subprocess
import sys

import pytest

import symreg
from symreg.document import write_file

COMMAND = [sys.executable, "-c", "from symreg.cli import main; main()"]
POINTS = "x,y\n1,2\n2,3\n3,7\n"


def test_a_failed_write_leaves_the_old_file(monkeypatch, tmp_path):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "notes.md").write_text("mine")
    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(symreg.OptionError, match="No space left"):
        write_file(tmp_path / "notes.md", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_read_only_file_is_not_replaced(monkeypatch, tmp_path):
    (tmp_path / "notes.md").write_text("mine")
    monkeypatch.setattr("os.access", lambda path, mode: path.is_dir())  # root may write anything
    with pytest.raises(symreg.OptionError, match="permission"):
        write_file(tmp_path / "notes.md", "new")
    assert (tmp_path / "notes.md").read_text() == "mine"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(tmp_path / "pipe", "code")
        assert reader.read() == "code"


@pytest.mark.parametrize(
    ("name", "message"),
    [("points.txt", "overwrite the data"), ("no/a.md", "does not exist"), ("in.md", "a folder")],
)
def test_a_bad_output_is_refused_before_anything_is_written(run, tmp_path, name, message):
    (tmp_path / "points.txt").write_text(POINTS)
    (tmp_path / "in.md").mkdir()
    done = run("derive", "y = m*x", tmp_path / "points.txt", "-o", tmp_path / name)
    assert (done.status, message in done.err) == (2, True)
    assert sorted(os.listdir(tmp_path)) == ["in.md", "points.txt"]
    assert (tmp_path / "points.txt").read_text() == POINTS


def test_a_pipe_gets_utf8_whatever_the_locale():
    env = os.environ | {"PYTHONIOENCODING": "cp949"}
    done = subprocess.run([*COMMAND, "derive", "y = m*x"], env=env, capture_output=True)
    assert "∂L/∂m" in done.stdout.decode()


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "derive", "y = m*x"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
