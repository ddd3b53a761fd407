"""Which run the page is about."""

from dashboard.frame.view import View
from dashboard.pages.scope import scope_of
from experiments.errors import ForestlabError
from experiments.records import Run

ID_DIGITS = 12


def shown_run(view: View) -> Run | None:
    """The run that the address names, or else the one that the other pages recommend."""
    prefix, chosen = view.text("run"), view.runs
    if not prefix:
        try:
            return scope_of(view).lead if chosen else None
        except ForestlabError:  # A lost artifact leaves nothing to recommend by, but the run can still be shown.
            return chosen[0]
    if near := [run for run in chosen if run.run_id.startswith(prefix)]:
        return near[0]
    try:
        found = view.store.find(prefix)
    except ForestlabError:
        return None
    return found if isinstance(found, Run) else None
