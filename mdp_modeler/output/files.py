"""Writing an output file whole or not at all, and never over what it was made from."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mdp_modeler.findings import UsageError


def write_file(path: Path, content: str | bytes, *, inputs: Iterable[Path] = ()) -> None:
    """Write `content`, text as UTF-8 with its line ends untouched, making any missing folders."""
    with writing(path, inputs=inputs) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing(path: Path, *, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise UsageError(f"{path} is a folder; name a file to write")
    if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
        raise UsageError(f"{path} is an input of this command; choose another name for the output")
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        with path.open("wb") as stream:
            yield stream
        return
    try:
        with _replacing(target) as stream:
            yield stream
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".mdp-modeler-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            yield stream
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
