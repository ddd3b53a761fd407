"""Which m? Error against m and any other swept setting, and the reason for its shape."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from forestlab import wording
from forestlab.charts import tuning as draw
from forestlab.charts.marks import Unit
from forestlab.charts.scope import Scope, part_names, scored
from forestlab.charts.sides import m_chart
from forestlab.charts.tuning import m_tuning, setting_chart
from forestlab.conclusions import Tuning
from forestlab.conclusions.tuning import at_full_size
from forestlab.parameters import PARAMETERS

from ..components.blocks import Badge, Block, Cell, Estimate, Headline, Section, Table
from ..components.content import content
from ..frame import controls
from ..frame.view import Page, View
from .scope import scope_of, switcher
from .sides import each_side
from .trajectories import readable_curves

QUESTION = "Which m?"
HEATS = part_names("oob", "forward", "test")
CAUSES = {"strength": "Strength", "correlation": "Correlation", "similarity": "Prediction similarity"}
EFFECTS = {"oob_error": "The ensemble", "tree_error": "One tree", "bound": "Breiman's bound"}


def _evidence(scope: Scope, tuning: Tuning) -> list[Block]:
    """The loss that the choice was made on, and the error rate beside it where they differ."""
    deciding = setting_chart(scope, tuning)
    stopped = sum(run.stopped_early for run in tuning.runs)
    if tuning.best_run is None or scope.task == "regression" or 0 < stopped == len(tuning.runs) - 1:
        return [deciding]
    caption = "The Brier score decides, as it is less noisy. The error rate only rules out what is clearly worse."
    error = replace(setting_chart(scope, tuning, "error"), caption=caption, width="half")
    return [replace(deciding, width="half"), error]


def _table(scope: Scope, tuning: Tuning) -> Table:
    def error(row: dict[str, Any], name: str) -> Cell:
        return Estimate(*wording.error_texts(row[name], scope.task, row[f"{name}_sd"]))

    def standing(row: dict[str, Any]) -> Cell:
        if row["recommended"]:
            return Badge("recommended", "good")
        return Badge("lowest loss") if row["best"] else Badge("tied") if row["tied"] else ""

    part, brier = wording.capital(wording.PART_NAMES[scope.held_out]), f"{scope.held_out}_brier"
    columns: dict[str, Any] = {
        f"{part} {scope.error_word}": lambda row: error(row, f"{scope.held_out}_error"),
        f"Test {scope.error_word}": lambda row: error(row, "test_error"),
        f"{part} Brier score": lambda row: wording.number(row[brier]),
        "p-value against the best": lambda row: wording.ABSENT if row["best"] else wording.p_value(row["p"]),
        "Fit time": lambda row: wording.seconds_text(row["fit_seconds"]),
    }
    table = tuning.table.assign(**{brier: [at_full_size(run).get(brier, math.nan) for run in tuning.runs]})
    records = table.to_dict("records")
    table = table.rename(columns={"oob_loss": f"{scope.held_out}_loss"}).dropna(axis="columns", how="all")
    if scope.unit.root:  # the loss is then the error itself
        table = scope.unit.errors(table.drop(columns=[f"{scope.held_out}_loss", "bound", "bound_sd"], errors="ignore"))
    cells = {name: [write(row) for row in records] for name, write in columns.items()}
    cells = {name: own for name, own in cells.items() if set(own) - {wording.ABSENT, Estimate(wording.ABSENT)}}
    if tuning.best_run:
        cells = {"Standing": list(map(standing, records)), **cells}
    rows = list(zip(map(scope.swatch, tuning.runs), *cells.values(), strict=True))
    key, texts = f"values-of-{tuning.setting}", 2 if tuning.best_run else 1
    projected = "A run that was stopped early shows the loss to expect from more trees."
    caption = projected if table["stopped_early"].any() else ""
    return Table(
        key, "Each value", ["Run", *cells], rows, lambda: table, text_columns=texts, caption=caption, stacks=True
    )


def _notes(tuning: Tuning) -> list[str]:
    return [tuning.gain.sentence] if tuning.gain else []


@content
def choice_of_m(view: View) -> list[Section]:
    scope, (first, *rest) = scope_of(view), _choice_of_m(view)
    if len(scope.sides) > 1 and (chart := m_chart(scope)):
        first = replace(first, blocks=[first.blocks[0], chart, *first.blocks[1:]])
    return [first, *rest]


@each_side
def _choice_of_m(view: View) -> list[Section]:
    scope = scope_of(view)
    tuning = scope.conclusions.tuning["m"]
    answer = Headline(tuning.sentence, QUESTION, _notes(tuning))
    if m_tuning(scope) is None:
        return [Section([answer])]
    sections = [Section([answer, *_evidence(scope, tuning), _table(scope, tuning)])]
    if tuning.explanation:
        sections.append(Section(_reasons(scope, tuning), "Why m matters", tuning.explanation))
    return [*sections, Section([], "Trees and m together")]


def _reasons(scope: Scope, tuning: Tuning) -> list[Block]:
    chart, plain = partial(draw.reason_chart, tuning), Unit("Value (no unit)")
    causes, effects = dict(CAUSES), dict(EFFECTS)
    source = "Strength and correlation come from OOB votes, and similarity from the trees' test predictions."
    gap = "OOB errors. Breiman's bound, from strength and correlation, is loose but shows their balance."
    if scope.task == "regression":
        causes["strength"] = "One tree's R²"
        del effects["bound"]  # In regression it all but equals the ensemble's error, by its construction.
        source = "A tree's quality is its OOB R², and correlation is that of two trees' residuals."
        gap = "OOB errors. The gap between them is what averaging removes."
    if any(run.stopped_early for run in tuning.runs):  # a few trees tell nothing of the ensemble or its correlation
        del causes["correlation"]
        source = f"{causes['strength']} is measured on OOB rows, and similarity on the trees' test predictions."
        return [
            replace(chart("strength-and-similarity", "Strength and similarity", source, causes, plain), width="full")
        ]
    return [
        chart("strength-and-correlation", "Strength and correlation", source, causes, plain),
        chart("tree-and-ensemble", "One tree against the ensemble", gap, effects, scope.unit),
    ]


def heat_toolbar(view: View) -> Any:
    tuning = m_tuning(scope_of(view))
    if tuning is None or len(errors := scored(tuning.runs, HEATS)) < 2:
        return None
    return controls.toolbar(controls.segmented(view, "heat", "Error", errors))


@content
@each_side
def heat_map(view: View) -> list[Section]:
    scope = scope_of(view)
    tuning = m_tuning(scope)
    if tuning is None or not (errors := scored(tuning.runs, HEATS)):
        return []
    error = view.choice("heat", errors)
    runs = [run for run in tuning.runs if run.kind.has_trees and f"{error}_error" in run.metrics]
    by_run, blocks = readable_curves(scope, runs)
    return [Section([*blocks, draw.heat_chart(by_run, error, scope.unit)] if by_run else blocks)]


@content
@each_side
def other_settings(view: View) -> list[Section]:
    scope = scope_of(view)
    return [
        Section(
            [*_evidence(scope, tuning), _table(scope, tuning)],
            f"Which {PARAMETERS[setting].term}?",
            wording.Said(*wording.lead_and_rest(tuning.sentence), *_notes(tuning)),
        )
        for setting, tuning in scope.conclusions.tuning.items()
        if setting != "m"
    ]


PAGE = Page(path="/tuning", title="Tuning", sections=[switcher, choice_of_m, heat_toolbar, heat_map, other_settings])
