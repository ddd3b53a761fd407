"""The files that visitors upload. An address names one by its token, and never by a path."""

import re
import secrets
import shutil
from pathlib import Path
from typing import IO

from forestlab.errors import ForestlabError

from . import workspace

TOKEN = re.compile(r"[0-9a-f]{16}")
LONGEST_NAME = 60


def save(name: str, content: IO[bytes]) -> str:
    """The file keeps a harmless form of its name, which tells the reader its format and names the sweep."""
    safe = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", name)[-1])[-LONGEST_NAME:].strip(". ") or "table.csv"
    folder = workspace.current().uploads / secrets.token_hex(8)
    folder.mkdir()
    try:
        with (folder / safe).open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError as error:
        shutil.rmtree(folder)
        raise ForestlabError(f"The upload could not be saved: {error.strerror}.") from None
    return folder.name


def find(token: str) -> Path:
    if TOKEN.fullmatch(token):
        for path in (workspace.current().uploads / token).glob("*"):
            return path
    raise ForestlabError("That upload is gone: files are kept only while the server runs. Upload it again.")
