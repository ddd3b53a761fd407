"""Where a model fails, found without anyone choosing a column."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from forestlab.charts.mistakes import subgroup_chart
from forestlab.conclusions.failings import WHERE_IT_FAILS, failings, weak_spots
from forestlab.conclusions.subgroups import Subgroups
from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.store import Store
from forestlab.sweeps.subgroups import subgroups
from forestlab.wording import count

from ..components.blocks import Block, Headline, Section, Width
from ..components.content import content
from ..frame.view import View
from .mistakes import threshold
from .scope import Scope, scope_of
from .sides import each_side

SEARCHED = 5  # leading features
DRAWN = 2


@lru_cache(maxsize=8)
def _by(store: Store, run: Run, names: tuple[str, ...]) -> list[Subgroups]:
    found = []
    for name in names:
        with suppress(ForestlabError):  # a lost copy of the data, or no held-out rows
            found.append(subgroups(store, run, name))
    return found


def _searched(view: View, scope: Scope, run: Run) -> list[Subgroups]:
    used = run.sweep.details.features
    leaders = [name for name in scope.conclusions.top_features if name in used] or used
    return _by(view.store, run, tuple(leaders[:SEARCHED]))


def sentence(view: View, scope: Scope) -> str:
    return failings(scope.lead, _searched(view, scope, scope.lead), threshold(view, scope, scope.lead))


def blocks(view: View, run: Run, question: str = "") -> list[Block]:
    scope = scope_of(view)
    searched = _searched(view, scope, run)
    spots = weak_spots(searched)[:DRAWN]
    width: Width = "half" if len(spots) > 1 else "full"
    charts = [replace(subgroup_chart(scope, one), key=f"weak-spot-{k}", width=width) for k, one in enumerate(spots)]
    search = f"Errors were compared along {count(len(searched), 'leading feature')}, and the tests allow for that."
    said = failings(run, searched, threshold(view, scope, run))
    return [Headline(said, question, [search] if searched else []), *charts]


@content
@each_side
def answer(view: View) -> list[Section]:
    return [Section(blocks(view, scope_of(view).lead, WHERE_IT_FAILS))]
