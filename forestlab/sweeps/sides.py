"""Several sweeps as the sides of one comparison, each labelled by what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

from forestlab import wording
from forestlab.conclusions.held_out import per_run
from forestlab.conclusions.subjects import StoredTable, gather, oldest_first, same_subject
from forestlab.records import Run, Side, Sweep
from forestlab.sweeps.traits import MODELS, Recipe, Respect, differences


def side_by_side(runs: Iterable[Run]) -> list[Run]:
    """The runs in their one order. Those of several sweeps get a `side`, and a name such as "tree (without Sex)"."""
    unique = {run.run_id: run for run in runs}.values()
    sides = sides_of(tuple(oldest_first(run.sweep for run in unique)))
    if not sides:
        return sorted(unique, key=lambda run: run.position)
    names = Counter((sides[run.sweep.sweep_id].pool, run.name) for run in unique)

    def placed(run: Run) -> Run:
        side = sides[run.sweep.sweep_id]
        tag = side.label if names[side.pool, run.name] > 1 else side.pool
        return _renamed(run, f"{run.name} ({tag})" if tag and tag != run.name else run.name, side)

    return sorted(map(placed, unique), key=lambda run: (sides[run.sweep.sweep_id].place, run.position))


@per_run
def _renamed(run: Run, name: str, side: Side) -> Run:
    """The same copy each time, so that what was concluded from it is kept."""
    return replace(run, name=name, side=side)


@lru_cache(maxsize=64)
def sides_of(sweeps: tuple[Sweep, ...]) -> dict[str, Side]:
    """By sweep id. One sweep alone is no side."""
    if len(sweeps) < 2:
        return {}
    subjects = gather(sweeps, same_subject)
    titles = _subject_titles([own[0] for own in subjects]) if subjects[1:] else [""]
    each = [_within(own, title) for own, title in zip(subjects, titles, strict=True)]
    # A target is named only where "without Sex" would not do.
    users = Counter(
        text for own in each for text in {text for side in own.values() for text in (side.label, side.pool)}
    )
    sides: dict[str, Side] = {}
    for own in each:
        for sweep_id, side in own.items():
            label, pool = (
                text if text and users[text] == 1 else ", ".join(filter(None, [side.subject, text]))
                for text in (side.label, side.pool)
            )
            sides[sweep_id] = replace(side, label=label, pool=pool, place=len(sides))
    return sides


def _within(sweeps: Sequence[Sweep], subject: str) -> dict[str, Side]:
    """The sides of one target."""
    # Neither an analyst's own model nor a refit on chosen features is the norm for the others.
    own = sorted(sweeps, key=lambda sweep: (bool(sweep.details.estimator), sweep.rerun_kind == "top_features"))
    several = len({StoredTable.of(sweep) for sweep in own}) > 1
    found = differences([Recipe.of(sweep, with_content=several) for sweep in own])
    return {
        sweep.sweep_id: Side(
            label=label if label.startswith(pool) else f"{pool}, {label}",
            pool=pool,
            subject=subject,
            place=index,
            traits=tuple((respect.title, respect.traits[index].text) for respect in found),
            changes=_causes(_changed(found, index)),
        )
        for index, (sweep, label, pool) in enumerate(zip(own, _labels(own, found), _pools(own, found), strict=True))
    }


def changes(before: Recipe, after: Recipe) -> list[str]:
    """Such as "without Sex" and "seed 1"."""
    found = differences([before, after])
    if any(respect.title == MODELS for respect in found):  # The settings of a model that went have gone with it.
        found = [respect for respect in found if not respect.in_run_names or respect.traits[1].key is not None]
    return [respect.traits[1].phrase for respect in found]


def _changed(found: Sequence[Respect], index: int) -> list[Respect]:
    return [respect for respect in found if respect.traits[index].key != respect.traits[0].key]


def _causes(changed: Sequence[Respect]) -> tuple[str, ...]:
    """What can have changed the leading run's error. A grid counts once, and which other models it has not at all."""
    grid = any(respect.in_run_names and respect.title != MODELS for respect in changed)
    return (*(respect.title for respect in changed if not respect.in_run_names), *(["Settings tried"] if grid else []))


def _phrases(found: Sequence[Respect], index: int) -> list[str]:
    """A sweep is known by how it departs from the first, and the first by where others depart from it."""
    return [respect.traits[index].phrase for respect in _changed(found, index) or found]


def _briefest(phrases: Sequence[Sequence[str]], names: Sequence[Sequence[str]]) -> list[str]:
    """For each, as few of its phrases as tell it apart. Where none do, the first of its names that does is added."""
    labels = [own[0] if own else "" for own in phrases]
    for more in list(zip_longest(*phrases))[1:]:
        labels = _extended(labels, more)
    for more in zip(*names, strict=True):
        if len(set(longer := _extended(labels, more))) > len(set(labels)):
            labels = longer
    return labels


def _extended(labels: Sequence[str], more: Sequence[str | None]) -> list[str]:
    counts = Counter(labels)
    pairs = zip(labels, more, strict=True)
    return [", ".join(filter(None, [label, extra])) if counts[label] > 1 else label for label, extra in pairs]


def _names(sweep: Sweep) -> list[str]:
    return [sweep.name, "rerun" if sweep.rerun_of else "original", sweep.sweep_id[:8]]


def _labels(own: Sequence[Sweep], found: Sequence[Respect]) -> list[str]:
    if len(own) == 1:
        return [""]
    phrases = [_phrases(found, index) for index in range(len(own))]
    for index, sweep in enumerate(own):
        if sweep.details.estimator and not _changed(found, index):
            phrases[index] = [sweep.name if own[0].details.estimator else "your own model"]
    return [label or sweep.name for label, sweep in zip(_briefest(phrases, list(map(_names, own))), own, strict=True)]


def _pools(own: Sequence[Sweep], found: Sequence[Respect]) -> list[str]:
    """Sweeps that differ only in what their runs' names show are parts of one grid, and share a label."""
    unseen = [respect for respect in found if not respect.in_run_names]
    keys = [tuple(respect.traits[index].key for respect in unseen) for index in range(len(own))]
    firsts = [keys.index(key) for key in dict.fromkeys(keys)]
    labels = _briefest([_phrases(unseen, index) for index in firsts], [_names(own[index]) for index in firsts])
    return [labels[firsts.index(keys.index(key))] for key in keys]


def _subject_titles(sweeps: Sequence[Sweep]) -> list[str]:
    def names(sweep: Sweep) -> list[str]:
        rows, classes = wording.count(sweep.profile.rows, "row"), wording.listing(sweep.profile.classes, 2, "or")
        first = f"from {wording.listing(sweep.details.features, 1)}"
        return [sweep.target, sweep.name, rows, classes or "a number", first, sweep.sweep_id[:8]]

    return _briefest([[sweep.data_name] for sweep in sweeps], list(map(names, sweeps)))
