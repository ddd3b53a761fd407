"""The part of the Features page that asks which features are needed, and how few will do."""

from dataclasses import replace
from functools import partial

from forestlab import wording
from forestlab.charts import needs as draw
from forestlab.conclusions.needs import QUESTION, Need, Needs

from ..components.blocks import Badge, Block, Button, Callout, Cell, Estimate, Section, Table, Text, Tone
from ..components.content import content
from ..frame.view import View
from .scope import Scope, scope_of
from .sides import each_side

TONES: dict[str, Tone] = {"needed": "good", "one of them": "good"}


@content
@each_side
def needed(view: View) -> list[Section]:
    scope = scope_of(view)
    needs = scope.conclusions.needs
    if needs is None or not scope.conclusions.features.lead:
        return []
    if view.printed and not (needs.measured or needs.selection):
        return []
    charts = [draw.needs_chart(scope, needs)] if needs.measured else []
    charts += [draw.selection_chart(scope, needs, needs.selection)] if needs.selection else []
    blocks: list[Block] = [replace(chart, width="half" if len(charts) == 2 else "full") for chart in charts]
    blocks += _invitation(view, needs)
    blocks += [_table(scope, needs)] if needs.measured else []
    blocks += [draw.groups_chart(scope, needs)] if needs.groups else []
    lead = needs.sentence if needs.measured else wording.Said(wording.lead_and_rest(needs.sentence)[0])
    notes = [Text(" ".join(needs.notes[1:]))] if needs.notes[1:] else []
    return [Section([*notes, *blocks], QUESTION, lead)]


def _invitation(view: View, needs: Needs) -> list[Block]:
    sweep = needs.sweep
    if needs.selection or sweep.status != "finished":
        return []
    jobs = (job for job in view.all_sweeps() if job.kind == "needed" and job.job_on == sweep.sweep_id)
    if (job := next(jobs, None)) and job.status == "running":
        return [Callout("A job is measuring this. Its results will appear here.", in_report=False)]
    if job and job.status != "finished":
        text = f"The job that measures this {f'failed: {job.error}' if job.error else 'was interrupted.'}"
        return [Callout(text, "warning", button=Button("Resume", "resume", {"id": job.sweep_id}), in_report=False)]
    text = "A job drops features step by step in each fold, and finds the smallest set that is as good as all."
    text += "" if needs.measured else " It also refits without each leading feature."
    button = Button("Find the smallest set" if needs.measured else "Measure", "needed", {"id": sweep.sweep_id})
    return [Callout(text, title="How few will do?", button=button, in_report=False)]


def _table(scope: Scope, needs: Needs) -> Table:
    def cells(need: Need) -> list[Cell]:
        finding = Badge(draw.FINDINGS[need.finding].text.lower(), TONES.get(need.finding, "neutral"))
        return [need.label, finding, Estimate(*needs.texts(need)), wording.p_value(need.p)]

    header = ["Left out", "Finding", f"Rise in {needs.measure}", "p"]
    caption = f"{needs.basis} Intervals are 95%, and p allows for testing every feature and group."
    for need in (need for need in needs.groups if need.features[2:]):
        caption += f" “{need.label}” is {wording.listing(need.features, 12)}."
    rows = [cells(need) for need in needs.tested]
    data = partial(draw.needs_table, scope, needs)
    return Table("needs", "Each refit", header, rows, data, caption=caption, text_columns=2)
