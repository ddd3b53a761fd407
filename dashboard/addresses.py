"""Where the dashboard shows a sweep or a study."""

from urllib.parse import urlencode

from experiments.records import Sweep

SWEEP_DIGITS = 8


def sweep_address(sweep_id: str) -> str:
    return f"/?runs={sweep_id[:SWEEP_DIGITS]}"


def home_of(sweep: Sweep) -> str:
    if sweep.kind == "study":
        return f"/learn?{urlencode({'study': sweep.study, 'result': sweep.sweep_id[:SWEEP_DIGITS]})}"
    return sweep_address(sweep.sweep_id)
