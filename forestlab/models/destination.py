"""Where an export is handed over: a folder or a zip file of its own, which appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from forestlab.errors import ForestlabError
from forestlab.files import draft_beside, replacing
from forestlab.io.writing import explained, require_parent


def check_destination(output: str | os.PathLike[str]) -> Path:
    """Refuse a name that is taken, or out of reach, before any tree is grown."""
    if not os.fspath(output):
        raise ForestlabError("The folder to export to has no name. Give one, such as model.")
    path = Path(output).expanduser().absolute()
    with explained(path):
        require_parent(path)
        _require_free(path)
        tempfile.TemporaryFile(dir=path if path.is_dir() else path.parent).close()
    return path


@contextmanager
def staging(path: Path | None) -> Iterator[Path]:
    """Yield an empty folder. What it holds at the end goes to `path`, if there is one."""
    with explained(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory(prefix="forestlab-") as scratch:
        yield Path(scratch)
        if path:
            with explained(path):
                (_as_zip if path.suffix.lower() == ".zip" and not path.is_dir() else _as_folder)(Path(scratch), path)


def _require_free(path: Path, besides: Path | None = None) -> None:
    if path.is_dir():
        if any(entry != besides for entry in path.iterdir()):
            raise ForestlabError(
                f"{path} is not empty, and an export overwrites nothing. Name a new folder, or an empty one."
            )
    elif os.path.lexists(path):
        raise ForestlabError(f"{path} exists, and an export overwrites nothing. Give another name.")


def _as_zip(source: Path, path: Path) -> None:
    with replacing(path) as draft:
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for file in sorted(source.rglob("*")):
                archive.write(file, path.stem / file.relative_to(source))
        _require_free(path)


def _as_folder(source: Path, path: Path) -> None:
    """A folder that exists is filled and not replaced, since it may be a mount or somebody's working directory."""
    filling = path.is_dir()
    draft = draft_beside(path / "model" if filling else path)
    written = [draft]
    try:
        draft.mkdir()  # with the user's usual permissions, which a temporary folder lacks
        for entry in source.iterdir():
            (shutil.copytree if entry.is_dir() else shutil.copyfile)(entry, draft / entry.name)
        _require_free(path, besides=draft)
        if filling:
            for entry in list(draft.iterdir()):
                written.append(path / entry.name)
                entry.rename(written[-1])
        else:
            draft.rename(path)
        del written[1:]
    finally:
        for entry in written:
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)
