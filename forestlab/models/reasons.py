"""The reasons for a run's predictions on the rows of its own sweep, or on new ones."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from forestlab import wording
from forestlab.arrays import Features, Rows
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import Part
from forestlab.conclusions.reasons import Reasons, mistaken_parts, worst_mistakes
from forestlab.errors import ForestlabError
from forestlab.explain.shap import LANES
from forestlab.io.sources import Given, as_source
from forestlab.memory import thread_count
from forestlab.models.final import on_all_rows
from forestlab.models.model import Model, Tick, require_trees, splits_in
from forestlab.models.predict import NewRows, read_rows
from forestlab.models.regrowing import choose_run
from forestlab.sweeps.lookup import Id, StoreLike
from forestlab.weights import at

SAMPLE_WORK = 10**9  # rows × splits, which take a few seconds
MOST_SAMPLED = 5 * LANES


def reasons(
    id: Id,
    row: int | str | None = None,
    *,
    rows: str | None = None,
    data: Given | None = None,
    all_rows: bool = False,
    positive: str | None = None,
    store: StoreLike = None,
    jobs: int | None = None,
) -> Reasons:
    """SHAP values for a sample of a sweep's test rows, for one `row` of its predictions table, or for the "worst".

    `rows` is "test" or "oob": where to look for the row. `positive` is the class whose probability is explained.
    With `data`, the rows are new ones as `predict` takes them, and `row` is a position from 0. `all_rows` explains the
    run's `refit` on every row. A sweep stands for its recommended run.
    """
    opened, run = choose_run(id, store)
    require_trees(run)
    if positive is not None and not run.sweep.profile.classes:
        raise ForestlabError(f"{run.sweep.target!r} is a number, so it has no positive class.")
    if data is not None and rows is not None:
        raise ForestlabError("rows= chooses among the sweep's own rows, and data= gives new ones. Give one of the two.")
    run = on_all_rows(opened, run, jobs) if all_rows else run
    model, parts = Model(opened, run, thread_count(jobs)), mistaken_parts(run)
    if data is not None:
        return _of_new(model, read_rows(run, as_source(data, "The rows to explain")), row, positive)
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


def _of_new(model: Model, new: NewRows, row: int | str | None, positive: str | None) -> Reasons:
    if row is None:
        chosen, basis = _sample(model, np.arange(len(new.X)), "new row")
        found = model.explain(new.X[chosen], _output(model, positive))
    elif isinstance(row, Integral) and 0 <= int(row) < len(new.X):
        named = ", ".join(f"{name} = {cells.iloc[row]}" for name, cells in new.carried.items())
        basis = f"A new row{f' ({named})' if named else ''}, explained by {model.run.name}."
        found = _of_one(model, new.X[[int(row)]], positive)
    else:
        raise ForestlabError(f"row is a position among the new rows, from 0 to {len(new.X) - 1}; got {row!r}.")
    return replace(found, basis=" ".join([basis, *new.notices]))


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
    return replace(_of_one(model, X, positive, voting), basis=basis)


def _of_one(model: Model, X: Features, positive: str | None, voting: NDArray[np.bool_] | None = None) -> Reasons:
    output = model.explained_output if positive is None else _output(model, positive)
    if output is None:
        output = int(model.output(X, voting).argmax())
    return model.explain(X, output, voting=voting)


def of_sample(model: Model, positive: str | None = None, tick: Tick | None = None) -> Reasons:
    """Of test rows if there are any. All are for one class, since values for different classes share no scale."""
    train, test = model.split
    chosen, basis = _sample(model, test, "test row") if len(test) else _sample(model, train, "training row")
    found = model.explain(model.inputs.matrix(chosen), _output(model, positive), tick)
    return replace(found, basis=basis, weights=at(model.inputs.weights, chosen))


def _sample(model: Model, rows: Rows, noun: str) -> tuple[Rows, str]:
    """As many of the rows as can be explained in a few seconds, and a sentence that says which."""
    size = int(np.clip(SAMPLE_WORK // max(splits_in(model.run), 1) // LANES * LANES, 2 * LANES, MOST_SAMPLED))
    chosen = np.sort(np.random.default_rng(0).permutation(rows)[:size])
    which = "all" if len(chosen) == len(rows) else f"a random {len(chosen)} of the"
    return chosen, f"{model.run.name}, on {which} {wording.count(len(rows), noun)}."


def _output(model: Model, positive: str | None) -> int:
    classes = model.run.sweep.profile.classes
    return classes.index(positive_class(model.run, positive)) if classes else 0
