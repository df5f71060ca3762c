"""Writing files atomically, so that a failure leaves the old file as it was."""

import errno
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from symreg.core.errors import OptionError, quote

if TYPE_CHECKING:
    from matplotlib.figure import Figure

StrPath = str | os.PathLike[str]


@contextmanager
def _as_option_error(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OptionError(f"cannot write {quote(str(path))}: {error.strerror}.") from None


def require_writable(path: StrPath) -> None:
    """Refuse before the work. Renaming a draft over a read-only file would succeed."""
    target = Path(os.path.realpath(path))
    with _as_option_error(path):
        if not target.parent.is_dir():
            raise OSError(errno.ENOENT, "its folder does not exist")
        if target.is_dir():
            raise OSError(errno.EISDIR, "it is a folder")
        if not os.access(target if target.exists() else target.parent, os.W_OK):
            raise OSError(errno.EACCES, "permission denied")


def write_file(path: StrPath, content: str | bytes, make_folder: bool = False) -> None:
    """Write all of it, or leave an existing file as it was."""
    given, data = Path(path), content.encode() if isinstance(content, str) else content
    with _as_option_error(path):
        if make_folder:
            given.parent.mkdir(exist_ok=True)
        # A device or a pipe must be written to, not replaced.
        if given.exists() and (str(given.parent) in ("/dev", "/dev/fd") or not given.is_file()):
            with given.open("ab") as stream:
                stream.write(data)
            return
        require_writable(path)
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".symreg-{os.urandom(6).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def picture(figure: "Figure", kind: str) -> bytes:
    """A matplotlib figure as the bytes of a file."""
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=150)
    return stream.getvalue()
