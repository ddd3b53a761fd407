"""Labels that are bands of numbers, such as "under 18", "18-64" and "65+", and so have an order."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

_NUMBER = re.compile(
    r"((?:(?:^|(?<=[\[(,<>=≤≥])|(?<=[,o<>=≤≥] ))-)?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|inf\b))(k\b|[mb](?=\+))?"
)
_TIMES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_BELOW = re.compile(r"[<≤]|\b(?:(?:or|and) )?(?:under|below|less|fewer|younger|up to|at most)\b")
_ABOVE = re.compile(r"[>≥+]|\b(?:(?:or|and) )?(?:over|above|more|greater|older|plus|at least)\b|\band up\b")
_FILLER = re.compile(r"\b(?:to|than|and|from|between)\b|s\b|\W")


def band_order(labels: Sequence[str]) -> tuple[str, ...] | None:
    """The labels from low to high, if all are bands or single numbers in one unit, and none overlap."""
    bands, units = [], set()
    for label in labels:
        text = label.casefold()
        ends = [float(digits.replace(",", "")) * _TIMES[times] for digits, times in _NUMBER.findall(text)]
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            return None
        if len(ends) == 1:
            ends = [-math.inf, *ends] if _BELOW.search(text) else [*ends, math.inf] if _ABOVE.search(text) else ends
        bands.append((ends[0], ends[-1], label))
        units.add(_FILLER.sub("", _ABOVE.sub("", _BELOW.sub("", _NUMBER.sub(" ", text)))))
    bands.sort()
    # In 5+, 100+ and 1,000+ each band ends where the next begins, and so it is with <5, <100 and <1,000.
    apart = all(a[1] <= b[0] or a[1] == b[1] == math.inf or a[0] == b[0] == -math.inf for a, b in pairwise(bands))
    is_banded = apart and len(units - {""}) <= 1 and any(low < high for low, high, _ in bands)
    return tuple(label for *_, label in bands) if is_banded else None
