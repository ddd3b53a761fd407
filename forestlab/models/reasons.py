"""The reasons for a run's predictions on the rows of its own sweep."""

from dataclasses import replace
from numbers import Integral

import numpy as np

from forestlab import wording
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import Part
from forestlab.conclusions.reasons import Reasons, mistaken_parts, worst_mistakes
from forestlab.errors import ForestlabError
from forestlab.explain.shap import LANES
from forestlab.models.model import Model, Tick, require_trees, splits_in
from forestlab.models.regrowing import choose_run
from forestlab.sweeps.executors import thread_count
from forestlab.sweeps.lookup import Id, StoreLike
from forestlab.weights import at

SAMPLE_WORK = 10**9  # rows × splits, which take a few seconds
MOST_SAMPLED = 5 * LANES


def reasons(
    id: Id,
    row: int | str | None = None,
    *,
    rows: str | None = None,
    positive: str | None = None,
    store: StoreLike = None,
    jobs: int | None = None,
) -> Reasons:
    """SHAP values for a sample of a sweep's test rows, for one `row` of its predictions table, or for the "worst".

    `rows` is "test" or "oob": where to look for the row. `positive` is the class whose probability is explained.
    A sweep stands for its recommended run. For new rows, use `predict` with `explain`.
    """
    opened, run = choose_run(id, store)
    require_trees(run)
    model, parts = Model(opened, run, thread_count(jobs)), mistaken_parts(run)
    if positive is not None and not run.sweep.profile.classes:
        raise ForestlabError(f"{run.sweep.target!r} is a number, so it has no positive class.")
    if row is None:
        return of_sample(model, positive)
    if rows is not None and rows not in parts:
        raise ForestlabError(f"{run.name} has no {rows!r} rows to explain. Choose from {wording.listed(parts)}.")
    parts = parts if rows is None else [rows]
    if row == "worst":
        if (mistakes := worst_mistakes(run, parts[0])).empty:
            raise ForestlabError(f"{run.name} has no mistake on the {wording.PART_NAMES[parts[0]]} rows. Name a row.")
        row = mistakes["row"][0]
    if not isinstance(row, Integral):
        raise ForestlabError(f'row is a number from the predictions table, or "worst"; got {row!r}.')
    part = next((part for part in parts if position_of(model, int(row), part == "test") is not None), parts[0])
    return of_row(model.hold() if part == "oob" else model, int(row), part, positive)


def position_of(model: Model, row: int, tested: bool) -> int | None:
    """Of a row of the source, among the test or the training rows. A blind sweep shows no test row."""
    found = np.flatnonzero(model.inputs.dataset.rows[model.split[tested]] == row)
    return int(found[0]) if found.size else None


def of_row(model: Model, row: int, part: Part, positive: str | None = None) -> Reasons:
    """By the trees that scored it as that part, where the model still has them."""
    run, position = model.run, position_of(model, row, part == "test")
    if position is None:
        raise ForestlabError(f"That row is not among the {wording.PART_NAMES[part]} rows of {run.name}.")
    X, voting = model.inputs.matrix(model.split[part == "test"][[position]]), None
    basis = f"A test row, explained by {run.name}, which never saw it."
    if part == "oob":
        voting = model.left_out(position)[:, None]
        if not voting.any():
            raise ForestlabError(f"Every tree of {run.name} drew that row, so it has no OOB prediction to explain.")
        basis = (
            f"A training row, explained by the {voting.sum():,} of {wording.count(len(voting), 'tree')} of {run.name} "
            "that left it out of their bags. They made its OOB prediction; the whole model has seen its answer."
        )
    elif part != "test":
        basis = (
            f"A training row, explained by {run.name}, which has seen its answer. Its {wording.PART_NAMES[part]} "
            "prediction came from other trees, grown without it, so these reasons do not add up to that one."
        )
    output = model.explained_output if positive is None else _output(model, positive)
    if output is None:
        output = int(model.output(X, voting).argmax())
    return replace(model.explain(X, output, voting=voting), basis=basis)


def of_sample(model: Model, positive: str | None = None, tick: Tick | None = None) -> Reasons:
    """Of test rows if there are any. All are for one class, since values for different classes share no scale."""
    run, (train, test) = model.run, model.split
    rows, noun = (test, "test row") if len(test) else (train, "training row")
    size = int(np.clip(SAMPLE_WORK // max(splits_in(run), 1) // LANES * LANES, 2 * LANES, MOST_SAMPLED))
    chosen = np.sort(np.random.default_rng(0).permutation(rows)[:size])
    which = "all" if len(chosen) == len(rows) else f"a random {len(chosen)} of the"
    found = model.explain(model.inputs.matrix(chosen), _output(model, positive), tick)
    return replace(
        found,
        basis=f"{run.name}, on {which} {wording.count(len(rows), noun)}.",
        weights=at(model.inputs.weights, chosen),
    )


def _output(model: Model, positive: str | None) -> int:
    classes = model.run.sweep.profile.classes
    return classes.index(positive_class(model.run, positive)) if classes else 0
