"""Output files, which a failed command leaves as they were."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from ascdsl.cli.failures import WrongCall, accessing
from ascdsl_backends.text_files import write_text


class OutputPath(click.Path):
    """A file or folder to write. A missing parent is refused before the work, not after it."""

    def __init__(self, *, folder: bool | None = False) -> None:
        """With None, it may be either."""
        either = folder is not False
        super().__init__(file_okay=not folder, dir_okay=either, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(str(super().convert(value, param, ctx)))
        if not path.parent.is_dir():
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        return path


class Staging:
    """Writes each file beside its destination, so that all can be moved in at the end."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self.drafts: dict[Path, Path] = {}
        self._cleanup = cleanup

    def write(self, path: Path, writer: Callable[[Path], object]) -> None:
        """`writer` makes a file, or a folder of files, at the path that it is given."""
        if (real := path.resolve()) in self.drafts:
            raise WrongCall(f"two outputs go to {path}; give each its own file")
        with accessing(path, "write"):
            if path.exists() and not (path.is_file() or path.is_dir()):
                writer(path)  # a device or a pipe cannot be replaced
                return
            folder = tempfile.TemporaryDirectory(prefix=".ascdsl-", dir=real.parent)
            self.drafts[real] = Path(self._cleanup.enter_context(folder), path.name)
            writer(self.drafts[real])

    def write_text(self, path: Path, text: str) -> None:
        self.write(path, lambda draft: write_text(draft, text))


@contextlib.contextmanager
def staging() -> Iterator[Staging]:
    with contextlib.ExitStack() as cleanup:
        files = Staging(cleanup)
        yield files
        for path, draft in files.drafts.items():
            with accessing(path, "write"):
                _move(draft, path)


def _move(draft: Path, path: Path) -> None:
    if draft.is_dir() and path.is_dir():
        for each in draft.iterdir():
            _move(each, path / each.name)
        return
    if path.exists():
        shutil.copymode(path, draft)
    draft.replace(path)
