"""The Predict page's single row: a form of its values, and the prediction and reasons that follow them.

The address holds the row to start from and the values that differ from it. assets/predict.js writes them.
"""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from dash import html
from numpy.typing import NDArray

from forestlab import wording
from forestlab.charts.reasons import waterfall_chart
from forestlab.conclusions.reasons import has_test_file
from forestlab.data.dataset import decode_values
from forestlab.data.typed import cell_texts, editable, with_cells
from forestlab.errors import ForestlabError
from forestlab.io.dates import DAY
from forestlab.kinds import OUTSIDE
from forestlab.limits import MAX_ROWS

from ...components.blocks import Block, Callout, Section, Stat, Stats
from ...components.content import content
from ...frame.markup import rendered
from ...frame.view import View
from ..waiting import NotYet, held_model, once_ready, patient
from .choices import choices_of
from .file import has_file, scored_file

if TYPE_CHECKING:
    from ..held_model import HeldModel

CHANGE = "x."  # followed by a feature's name
MOST_FIELDS = 100
SLIDER_STEPS = 100


class Start(NamedTuple):
    source: str
    number: int  # from 1
    X: NDArray[np.float32]  # (1, features)
    about: str = ""
    truth: str = ""


def _sources(view: View, model: "HeldModel") -> dict[str, str]:
    sweep = model.run.sweep
    try:
        file = {"file": scored_file(view, model).name} if view.text("file") else {}
    except ForestlabError:  # told above
        file = {}
    test = {"test": "the test file"} if has_test_file(model.run) and not sweep.blind else {}
    return file | test | {"data": sweep.data_name}


def _start(view: View, model: "HeldModel") -> Start:
    """The row that was asked for or the next that there is, and by default one that the model has not seen."""
    source, asked = view.choice("of", _sources(view, model)), view.number("row", 1, 2 * MAX_ROWS)
    if source == "file":
        X = scored_file(view, model).rows.X
        number = int(min(asked or 1, len(X)))
        return Start(source, number, X[number - 1 : number])
    dataset, (train, test) = model.inputs.dataset, model.split
    rows = np.concatenate([test, train])
    if has_test_file(model.run):
        rows = test if source == "test" else train
    if asked:
        numbers = dataset.rows[rows] + 1
        rows = rows[numbers == numbers[numbers >= asked].min(initial=numbers.max())]
    about = "a test row, which the model never saw" if rows[0] in test else "a training row, whose answer the model saw"
    (truth,) = cell_texts(dataset.profile.target_column, dataset.y[rows[:1]])
    if not dataset.profile.classes:
        truth = f"{float(truth):,.15g}"  # as the prediction above it is written
    return Start(source, int(dataset.rows[rows[0]]) + 1, model.inputs.matrix(rows[:1]), about, truth)


@content
def heading(view: View) -> list[Section]:
    lead = "Start from any row, change its values, and watch the prediction follow."
    lead += " That is what the model would say, which is not always what the change would cause."
    return [] if choices_of(view).run.kind is OUTSIDE else [Section([], "What if?", lead)]


def _field(view: View, model: "HeldModel", start: Start, feature: int) -> dict[str, Any]:
    column = model.features[feature]
    (cell,) = cell_texts(column, start.X[:, feature])
    field = {"name": column.name, "start": cell, "value": view.query.get(CHANGE + column.name, cell)}
    if column.levels:
        return field | {"type": "select", "levels": column.levels}
    if column.role == "date":
        return field | {"type": "date" if column.scale == DAY and not column.clock else "text"}
    low, high = decode_values(column, model.ranges[:, feature])
    if not high > low:
        return field | {"type": "number"}
    step = 10.0 ** math.floor(math.log10((high - low) / SLIDER_STEPS))
    step = max(step, 1) if model.whole_numbers[feature] else step
    ends = math.floor(low / step) * step, math.ceil(high / step) * step, step
    return field | {"type": "number", "slider": [f"{end:.14g}" for end in ends]}


@once_ready
def form(view: View) -> Any:
    """It does not count as reading the changed values, so it stays as it is while they change."""
    model = held_model(view, choices_of(view).run)
    start, order = _start(view, model), editable(model.features)
    if reasons := model.answer_one(start.X).reasons:
        order.sort(key=lambda feature: -abs(reasons.shap.values[0, feature]))
    words = view.text("find").casefold()
    order = [feature for feature in order if words in model.features[feature].name.casefold()]
    fields = rendered(
        "what_if.html",
        start=start,
        sources=_sources(view, model),
        fields=[_field(view, model, start, feature) for feature in order[:MOST_FIELDS]],
        more=len(order[MOST_FIELDS:]),
        find=view.text("find") if len(model.features) > 12 else None,
    )
    return html.Div(fields, className="what-if")


def _beyond(model: "HeldModel", X: NDArray[np.float32]) -> list[Block]:
    low, high = model.ranges
    outside = [f for f in np.flatnonzero((X[0] < low) | (X[0] > high)) if not model.features[f].levels]
    if not outside:
        return []
    ranges = (
        f"{model.features[f].name} ({' to '.join(cell_texts(model.features[f], model.ranges[:, f]))})" for f in outside
    )
    end = " Trees predict beyond it as at its end." if model.run.kind.has_trees or model.run.kind.has_rounds else ""
    return [Callout(f"This row is outside the training rows' range of {wording.listing(ranges, 3)}.{end}", "warning")]


@content
@patient
def answer(view: View) -> list[Section]:
    asked = choices_of(view)
    if asked.run.kind is OUTSIDE:
        return []
    try:
        model = held_model(view, asked.run)
        start = _start(view, model)
    except NotYet:
        if has_file(view):  # Its predictions wait for the same work, and show the progress.
            return []
        raise
    X = with_cells(model.features, start.X, view.group(CHANGE))
    found, changed = model.answer_one(X), not np.array_equal(X, start.X, equal_nan=True)
    (now, name, sure), (was, _, was_sure) = (
        asked.texts(asked.table(model, each._replace(reasons=None)).to_dict("records")[0])
        for each in (found, model.answer_one(start.X))
    )
    notes = [f"was {was}"] * changed + [f"actual {start.truth}"] * bool(start.truth and not changed)
    stats = [
        Stat(f"Predicted {asked.run.sweep.target}", now, "".join(notes) or "as the row stands"),
        Stat(name, sure, f"was {was_sure}" if changed else ""),
    ]
    blocks: list[Block] = [Stats(stats)]
    if found.reasons:
        blocks.append(waterfall_chart(found.reasons, f"The reasons for row {start.number:,}{', as changed' * changed}"))
    return [Section([*blocks, *_beyond(model, X)])]
