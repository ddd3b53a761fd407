"""The front of the Learn page: every study at a glance, and when to choose which model."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from dashboard.components.blocks import Block, Button, Callout, Chart, Section, Width
from dashboard.frame.markup import rendered
from dashboard.frame.view import View
from dashboard.pages.learn import analyses, averaging, practice, resampling
from dashboard.pages.learn.lesson import Lesson, unbroken
from experiments.errors import ForestlabError
from experiments.studies import STUDIES, latest, missing
from experiments.studies.support.stored import StudyResult

COVER_HEIGHT = 210
CHAPTERS = {
    "From one tree to many": resampling.LESSONS,
    "Why averaging works, and where it stops": averaging.LESSONS,
    "Using a forest well": practice.LESSONS,
    "Two whole analyses": analyses.LESSONS,
}
LESSONS = {name: lesson for chapter in CHAPTERS.values() for name, lesson in chapter.items()}
# A model, when to choose it, what it costs, and the study that shows it.
GUIDE = (
    ("A pruned tree", "Someone must read the rules and follow them.", "Less accurate, and unstable.", "pruning"),
    (
        "Bagging",
        "There are few features, or the few that matter are lost among many.",
        "Its trees are alike, so the average gains less.",
        "noise-features",
    ),
    (
        "A forest",
        "You want accuracy with little tuning, and many features carry some signal.",
        "No rules to read, and prediction time grows with B.",
        "decorrelation",
    ),
    (
        "A linear model",
        "Effects add up, rows are few, or you must predict beyond the range seen.",
        "It misses curves and interactions that you do not spell out.",
        "regression",
    ),
)


def address(name: str) -> str:
    return f"/learn?{urlencode({'study': name})}"


def title_of(name: str) -> str:
    return f"{list(STUDIES).index(name) + 1}. {STUDIES[name]}"


def heading(view: View) -> Any:
    view.all_sweeps()  # so that the count follows the store
    return rendered("learn_head.html", waiting=len(missing(view.store, STUDIES)), total=len(STUDIES))


def chapters(view: View) -> list[Section]:
    records = latest(view.all_sweeps())
    sections = []
    for title, lessons in CHAPTERS.items():
        width: Width = "third" if len(lessons) == 3 else "half"
        results = {name: StudyResult(records[name], view.store) for name in lessons if name in records}
        sections.append(Section([_card(name, lessons[name], results.get(name), width) for name in lessons], title))
    return sections


def _cover(lesson: Lesson, result: StudyResult) -> Chart:
    for block in lesson.blocks(result, {knob.name: knob.default for knob in lesson.knobs(result)}):
        if isinstance(block, Chart) and block.key == lesson.cover:
            return block
    raise ForestlabError("The runs behind its figure are gone from the store.")


def _card(name: str, lesson: Lesson, result: StudyResult | None, width: Width) -> Block:
    button = Button("Run", "study", {"name": name})
    if result is None:
        return Callout(lesson.teaser, title=title_of(name), button=button)
    try:
        chart = _cover(lesson, result)
    except ForestlabError as error:
        return Callout(str(error), "warning", title_of(name), replace(button, label="Run again"))
    return replace(
        chart,
        key=name,
        title=title_of(name),
        figure=chart.figure | {"layout": chart.figure["layout"] | {"height": COVER_HEIGHT}},
        lead=unbroken(result.sentences[lesson.opening[0]]),
        caption="",
        link=("Explore", address(name)),
        width=width,
    )


def guide() -> Any:
    return rendered("learn_guide.html", guide=GUIDE, questions=STUDIES, address=address)
