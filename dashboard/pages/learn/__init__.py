"""Why forests work, told from the studies' tracked runs. `?study=NAME` opens one; `result=ID` picks an earlier run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from forestlab import wording
from forestlab.errors import ForestlabError
from forestlab.records import Sweep
from forestlab.studies import STUDIES
from forestlab.studies.record import StudyResult, latest, missing, on_own_data

from ...components.blocks import Block, Button, Callout, Chart, Headline, Section, Table
from ...components.content import content
from ...frame import controls, sweep_parts
from ...frame.markup import rendered
from ...frame.selection import home_of
from ...frame.view import Page, View
from . import analyses, averaging, dependence, practice, resampling
from .lesson import Knob, Lesson, unbroken

COVER_HEIGHT = 210
CHAPTERS = {
    "From one tree to many": resampling.LESSONS,
    "Why averaging works, and where it stops": averaging.LESSONS,
    "Using a forest well": practice.LESSONS,
    "Putting a forest to the test": dependence.LESSONS | analyses.LESSONS,
}
LESSONS = {name: lesson for chapter in CHAPTERS.values() for name, lesson in chapter.items()}
PREVIEW_ROWS, PREVIEW_COLUMNS = 8, 10


def address(name: str) -> str:
    return f"/learn?{urlencode({'study': name})}"


def chapters(view: View) -> list[Section]:
    records = latest(view.all_sweeps())
    sections = []
    for title, lessons in CHAPTERS.items():
        results = {name: StudyResult(records[name], view.store) for name in lessons if name in records}
        sections.append(Section([_card(name, lessons[name], results.get(name)) for name in lessons], title))
    return sections


def _cover(lesson: Lesson, result: StudyResult) -> Chart:
    for block in lesson.blocks(result, {knob.name: knob.default for knob in lesson.knobs(result)}):
        if isinstance(block, Chart) and block.key == lesson.cover:
            return block
    raise ForestlabError("The runs behind its figure are gone from the store.")


def _card(name: str, lesson: Lesson, result: StudyResult | None) -> Block:
    title, button = f"{list(STUDIES).index(name) + 1}. {STUDIES[name]}", Button("Run", "study", {"name": name})
    if result is None:
        return Callout(lesson.teaser, title=title, button=button)
    try:
        chart = _cover(lesson, result)
    except ForestlabError as error:
        return Callout(error.message, "warning", title, replace(button, label="Run again"))
    chart.figure["layout"]["height"] = COVER_HEIGHT
    lead, link = unbroken(result.sentences[lesson.opening[0]]), ("Explore", address(name))
    return replace(chart, key=name, title=title, lead=lead, caption="", link=link, width="third")


def _records(sweeps: list[Sweep], name: str) -> list[Sweep]:
    return [each for each in sweeps if (each.kind, each.study, each.status) == ("study", name, "finished")]


def _result(view: View) -> StudyResult | None:
    sweeps, name, prefix = view.all_sweeps(), view.text("study"), view.text("result")
    asked = (each for each in _records(sweeps, name) if prefix and each.sweep_id.startswith(prefix))
    record = next(asked, None) or latest(sweeps).get(name)
    return StudyResult(record, view.store) if record else None


def _knobs(result: StudyResult | None) -> list[Knob]:
    return list(lesson.knobs(result)) if result and (lesson := LESSONS.get(result.sweep.study or "")) else []


def heading(view: View) -> Any:
    if not (name := view.text("study")):
        view.all_sweeps()  # so that the count follows the store
        return rendered("learn_head.html", waiting=len(missing(view.store, STUDIES)), total=len(STUDIES))
    return rendered("learn_steps.html", current=name, questions=STUDIES, address=address)


@content
def answer(view: View) -> list[Section]:
    if not (name := view.text("study")):
        return chapters(view)
    if (result := _result(view)) is None:
        return []
    said = result.sentences or ("The script logged no sentence.",)
    order = LESSONS[name].opening if name in LESSONS else range(len(said))
    opening: Sequence[str] = [said[number] for number in order if number < len(said)]
    if name in LESSONS and (headline := LESSONS[name].headline):
        with suppress(ForestlabError):  # The evidence below says what is gone.
            opening = headline(result)
    lead, *rest = map(unbroken, opening)
    return [Section([Headline(lead, STUDIES.get(name, name), rest)])]


def toolbar(view: View) -> Any:
    if not (name := view.text("study")):
        return None
    if result := _result(view):
        knobs = [controls.segmented(view, knob.name, knob.label, knob.options, knob.default) for knob in _knobs(result)]
        return controls.toolbar(*knobs) if knobs else None
    if name not in STUDIES:
        home = controls.link_button("See the studies", "/learn", primary=True)
        return sweep_parts.empty("There is no such study", "It may have been deleted.", home, whole_page=True)
    button = controls.job_button("Run the study", "study", primary=True, name=name)
    return sweep_parts.empty(STUDIES[name], LESSONS[name].teaser, button, whole_page=True)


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
        blocks.append(Callout(error.message, "warning", button=Button("Run again", "study", {"name": name})))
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
        return rendered("learn_guide.html", questions=STUDIES, address=address)
    result, names = _result(view), list(STUDIES)
    alive = {sweep.sweep_id for sweep in view.all_sweeps()}
    place = names.index(name) if name in names else None
    return rendered(
        "learn_foot.html",
        name=name,
        record=result and result.sweep,
        started=result and sweep_parts.started(result.sweep),
        sweeps={part: id[:8] for part, id in result.parts.items() if id in alive} if result else {},
        own=[(each.name, home_of(each)) for each in _records(view.all_sweeps(), name) if on_own_data(each)],
        mlflow=result and view.mlflow_link(result.sweep),
        before=names[place - 1] if place else None,
        after=None if place is None else next(iter(names[place + 1 :]), ""),
        questions=STUDIES,
        address=address,
    )


PAGE = Page(path="/learn", title="Learn", sections=[heading, answer, toolbar, evidence, closing], compares=False)
