"""Why forests work, told from the studies' tracked runs. `?study=NAME` opens one; `result=ID` picks an earlier run."""

from typing import Any

from dashboard.components.blocks import Answer, Block, Button, Callout, Section, Table
from dashboard.components.content import content
from dashboard.frame import controls, states, sweep_parts
from dashboard.frame.markup import rendered
from dashboard.frame.page import Page
from dashboard.frame.view import View
from dashboard.pages.learn import contents
from dashboard.pages.learn.contents import LESSONS
from dashboard.pages.learn.lesson import Knob, unbroken
from experiments.conclusions import wording
from experiments.errors import ForestlabError
from experiments.studies import STUDIES, latest
from experiments.studies.support.stored import StudyResult

PREVIEW_ROWS, PREVIEW_COLUMNS = 8, 10


def _result(view: View) -> StudyResult | None:
    sweeps, name, prefix = view.all_sweeps(), view.text("study"), view.text("result")
    record = latest(sweep for sweep in sweeps if sweep.sweep_id.startswith(prefix)).get(name) or latest(sweeps).get(
        name
    )
    return StudyResult(record, view.store) if record else None


def _knobs(result: StudyResult | None) -> list[Knob]:
    return list(LESSONS[result.sweep.name].knobs(result)) if result and result.sweep.name in LESSONS else []


def heading(view: View) -> Any:
    if not (name := view.text("study")):
        return contents.heading(view)
    return rendered("learn_steps.html", current=name, questions=STUDIES, address=contents.address)


@content
def answer(view: View) -> list[Section]:
    if not (name := view.text("study")):
        return contents.chapters(view)
    if (result := _result(view)) is None:
        return []
    said = result.sentences or ("The script logged no sentence.",)
    order = LESSONS[name].opening if name in LESSONS else range(len(said))
    lead, *rest = (unbroken(said[number]) for number in order if number < len(said))
    return [Section([Answer(lead, STUDIES.get(name, name), rest)])]


def toolbar(view: View) -> Any:
    if not (name := view.text("study")):
        return None
    if result := _result(view):
        knobs = [controls.segmented(view, knob.name, knob.label, knob.options, knob.default) for knob in _knobs(result)]
        return controls.toolbar(*knobs) if knobs else None
    if name not in STUDIES:
        home = controls.link_button("See the studies", "/learn", primary=True)
        return states.empty("There is no such study", "It may have been deleted.", home, whole_page=True)
    button = controls.job_button("Run the study", "study", primary=True, name=name)
    return states.empty(STUDIES[name], LESSONS[name].teaser, button, whole_page=True)


@content
def evidence(view: View) -> list[Section]:
    name = view.text("study")
    if not name or (result := _result(view)) is None:
        return []
    if name not in LESSONS:
        return [Section(_logged(result))]
    blocks: list[Block] = []
    try:
        chosen = {knob.name: view.choice(knob.name, knob.options, knob.default) for knob in _knobs(result)}
        blocks.extend(LESSONS[name].blocks(result, chosen))
    except ForestlabError as error:
        blocks.append(Callout(str(error), "warning", button=Button("Run again", "study", {"name": name})))
    return [Section(blocks)]


def _logged(result: StudyResult) -> list[Block]:
    """What an analyst's own script logged."""
    metrics = [[name, wording.number(value, 4)] for name, value in sorted(result.metrics.items())]
    blocks: list[Block] = [Table("metrics", "Metrics", ["Name", "Value"], metrics)] if metrics else []
    for name in result.sweep.tables:
        table = result.table(name)
        corner = table.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS]
        rows = [list(map(wording.value_text, row)) for row in corner.itertuples(index=False)]
        caption = f"{wording.count(len(table), 'row')}, {wording.count(table.shape[1], 'column')}"
        blocks.append(Table(f"table-{name}", name, list(map(str, corner)), rows, table.copy, caption=caption))
    return blocks


def closing(view: View) -> Any:
    if not (name := view.text("study")):
        return contents.guide()
    result, names = _result(view), list(STUDIES)
    alive = {sweep.sweep_id for sweep in view.all_sweeps()}
    place = names.index(name) if name in names else None
    return rendered(
        "learn_foot.html",
        name=name,
        record=result and result.sweep,
        started=result and sweep_parts.started(result.sweep),
        sweeps={part: id[:8] for part, id in result.parts.items() if id in alive} if result else {},
        mlflow=result and view.mlflow_link(result.sweep),
        before=names[place - 1] if place else None,
        after=None if place is None else next(iter(names[place + 1 :]), ""),
        questions=STUDIES,
        address=contents.address,
    )


PAGE = Page(path="/learn", title="Learn", sections=[heading, answer, toolbar, evidence, closing], compares=False)
