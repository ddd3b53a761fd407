"""Which column, sheet or class a user means by a name."""

import difflib
import unicodedata
from collections.abc import Sequence

from forestlab.errors import ForestlabError
from forestlab.wording import listed


def fold(name: str) -> str:
    """A name without the differences that nobody means: letter case, spaces, underscores and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def nearest(name: str, names: Sequence[str]) -> str | None:
    """The likeliest of `names` to have been meant by a mistyped or shortened one."""
    wanted, folded = fold(name), [fold(other) for other in names]
    close = difflib.get_close_matches(wanted, folded, n=1) or [key for key in folded if wanted and wanted in key]
    return names[folded.index(close[0])] if close else None


def find_column(name: str, names: Sequence[str]) -> str:
    """The one of `names` that `name` means: itself, or else the only one that differs in case or spacing."""
    if name in names:
        return name
    wanted = fold(name)
    matches = [other for other in names if fold(other) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ForestlabError(f"{name!r} could be any of the columns {listed(matches)}. Type the one you mean exactly.")
    hint = f" Did you mean {close!r}?" if (close := nearest(name, names)) else ""
    raise ForestlabError(f"There is no column {name!r}.{hint} The columns are {listed(names)}.")


def find_columns(typed: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that a list means. Where it was split at a comma that is part of a name, the pieces are rejoined."""
    exact = set(names)
    with_commas = {fold(name) for name in names if "," in name}
    most = max((name.count(",") for name in with_commas), default=0)
    found, at = [], 0
    while at < len(typed):
        joined = (size for size in range(most + 1, 1, -1) if fold(",".join(typed[at : at + size])) in with_commas)
        size = 1 if typed[at] in exact else next(joined, 1)
        name = ",".join(typed[at : at + size])
        found.append(name if name in exact else find_column(name, names))
        at += size
    return found
