"""Which run the page is about."""

import math

from dashboard.frame.view import View
from experiments.errors import ForestlabError
from experiments.records import Run

ID_DIGITS = 12


def shown_run(view: View) -> Run | None:
    """The run that the address names, or else the chosen one with the least OOB error."""
    prefix, chosen = view.text("run"), view.runs
    if not prefix:
        peers = [run for run in chosen if run.sweep.split_key == chosen[0].sweep.split_key]
        return min(peers, key=lambda run: run.metrics.get("oob_error", math.inf), default=None)
    if near := [run for run in chosen if run.run_id.startswith(prefix)]:
        return near[0]
    try:
        found = view.store.find(prefix)
    except ForestlabError:
        return None
    return found if isinstance(found, Run) else None
