"""The Verdict page's worst mistakes, with the reasons for any of them."""

from dataclasses import replace
from typing import Any, cast

from forestlab import wording
from forestlab.charts.reasons import waterfall_chart
from forestlab.charts.scope import part_names
from forestlab.conclusions import Part
from forestlab.conclusions.reasons import has_test_file, mistaken_parts, worst_mistakes
from forestlab.records import Run

from ..components.blocks import Badge, Block, Cell, Link, Note, Section, Table
from ..components.content import content
from ..frame import controls
from ..frame.view import View
from .scope import GROUP, chosen_run, scope_of
from .waiting import NotYet, held_model


def _parts(view: View) -> tuple[Run, list[Part]]:
    """The report has no single rows in it."""
    run = chosen_run(view, scope_of(view))
    return run, [part for part in mistaken_parts(run) if not view.printed and len(worst_mistakes(run, part))]


@content
def heading(view: View) -> list[Section]:
    return [Section([], "Which rows does it get most wrong, and why?")] if _parts(view)[1] else []


def toolbar(view: View) -> Any:
    parts = part_names(*_parts(view)[1])
    return controls.toolbar(controls.segmented(view, "mistaken", "Rows", parts)) if len(parts) > 1 else None


def _table(view: View, run: Run, part: Part, asked: int | None) -> Table:
    table, classes = worst_mistakes(run, part), run.sweep.profile.classes

    def cells(row: int, truth: Any, guess: Any, miss: float) -> list[Cell]:
        values = [truth, guess, wording.percent(1 - miss)]
        if not classes:
            values = [wording.number(value, like=miss) for value in (truth, guess, miss)]
        why = Badge("shown") if row == asked else Link("Why?", {"why": str(row + 1)}, f"Why row {row + 1}?")
        return [f"{row + 1:,}", *values, *([why] if run.kind.has_trees else [])]

    header = ["Row", "Actual", "Predicted", "Chance" if classes else "Error", *[""] * run.kind.has_trees]
    source = "the test file" if part == "test" and has_test_file(run) else run.sweep.data_name
    caption = f"{run.name}{', first repeat,' * (run.repeats > 1)} on the {wording.PART_NAMES[part]} rows. "
    caption += f"Rows count from 1 in {source}." + " Chance is what it gave the actual class." * bool(classes)
    rows = [cells(*each) for each in table.itertuples(index=False)]

    def data() -> Any:
        return table.assign(row=table["row"] + 1)

    title, text_columns = "The worst mistakes", 3 if classes else 1
    return Table("mistakes", title, header, rows, data, caption=caption, text_columns=text_columns, width="half")


def _reasons(view: View, run: Run, part: Part, row: int) -> Block:
    from forestlab.models.reasons import of_row

    chart = waterfall_chart(of_row(held_model(view, run), row, part), f"The reasons for row {row + 1:,}")
    source = "test" if part == "test" and has_test_file(run) else "data"
    address = view.link("/predict", group=view.text(GROUP, "0"), run=run.run_id[:8], of=source, row=row + 1)
    return replace(chart, width="half", link=("Change its values", address))


@content
def mistakes(view: View) -> list[Section]:
    run, parts = _parts(view)
    if not parts:
        return []
    part = cast(Part, view.choice("mistaken", parts))
    rows = [str(row + 1) for row in worst_mistakes(run, part)["row"]]
    row = int(view.choice("why", rows)) - 1 if view.text("why") and run.kind.has_trees else None
    lead = "Choose “Why?” beside a row to see what each feature adds to its prediction."
    if not run.kind.has_trees:
        lead = f"Reasons come from the splits of a tree, bagging or a forest, and {run.name} is none of those."
    try:
        beside = Note("The reasons", lead, width="half") if row is None else _reasons(view, run, part, row)
    except NotYet as waiting:
        beside = replace(waiting.block, width="half")
    return [Section([_table(view, run, part, row), beside])]
