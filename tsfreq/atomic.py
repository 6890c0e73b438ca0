"""Writing files so that a crash or a full disk leaves the old version whole."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

PARTIAL = ".partial-"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Removes a folder so that a crash leaves all of it or none under its name."""
    doomed = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    remove(doomed)
    remove(path.replace(doomed))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder to. It takes `path`'s place once it is complete."""
    if path.exists() and not (path.is_file() or path.is_dir()):  # A pipe or a device.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    remove(partial)
    try:
        yield partial
        if path.is_file():
            shutil.copymode(path, partial)
        if partial.is_file():
            with partial.open("ab") as stream:
                os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
