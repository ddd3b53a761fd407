"""Class labels as text, which is how they are stored, and as the values that a caller expects back."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def label_text(label: Any) -> str:
    """1.0 is "1", as it is when a table is read."""
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)


def label_values(classes: Sequence[str]) -> NDArray[Any]:
    """Whole numbers or booleans if every label spells one exactly, so that 007 stays text."""
    if all(map(_WHOLE_NUMBER.fullmatch, classes)):
        return np.array([int(label) for label in classes], dtype=np.int64)
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    return np.array(classes, dtype=object)
