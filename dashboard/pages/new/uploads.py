"""Uploaded files. The browser knows each by a random token, and never names a path."""

import re
import secrets
import shutil
from pathlib import Path
from typing import IO

from experiments.errors import ForestlabError

TOKEN = re.compile(r"[0-9a-f]{16}")
LONGEST_NAME = 60


def save(folder: Path, name: str, content: IO[bytes]) -> str:
    """The file keeps a harmless form of its name, which tells the reader its format and names the sweep."""
    safe = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", name)[-1])[-LONGEST_NAME:].strip(". ") or "table.csv"
    token = secrets.token_hex(8)
    (folder / token).mkdir()
    try:
        with (folder / token / safe).open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError as error:
        shutil.rmtree(folder / token)
        raise ForestlabError(f"The upload could not be saved: {error.strerror}.") from None
    return token


def find(folder: Path, token: str) -> Path:
    if TOKEN.fullmatch(token):
        for path in (folder / token).glob("*"):
            return path
    raise ForestlabError("That upload is gone: files are kept only while the server runs. Upload it again.")
