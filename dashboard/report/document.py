"""The pages' content as one HTML file that asks nothing of any server."""

import base64
import gzip
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from dashboard.components.blocks import Answer, Block, Chart, Section, Table, cards
from dashboard.components.content import page_sections
from dashboard.components.markup import PLOT_CONFIG, sections_figures, sections_html, templates
from dashboard.figures.theme import TEMPLATES
from dashboard.frame.view import View
from dashboard.pages import features, trajectories, tuning, verdict
from dashboard.pages.scope import GROUP, scopes
from dashboard.report.front import provenance, summary
from experiments.conclusions.wording import count
from experiments.errors import ForestlabError
from experiments.spreadsheet import to_csv

CHAPTERS = (trajectories.PAGE, tuning.PAGE, features.PAGE, verdict.PAGE)
# A reader has no controls, so the report shows the test curves that the page leaves a click away.
DEFAULTS = {"errors": "oob,test", "layout": "errors"}
SCRIPTS = ("assets/charts.js", "report/report.js")
STYLES = ("assets/vendor/bootstrap.min.css", "assets/base.css", "assets/charts.css", "report/report.css")


def render_report(view: View) -> str:
    """The report on the runs that `view` selects, with its controls' values."""
    if not view.runs:
        raise ForestlabError("There is no finished run to report on. Choose a sweep that has at least one.")
    chapters = {
        "Summary": summary(view),
        **dict(_chapters(view)),
        "Provenance": provenance(view),
    }
    sections = [section for chapter in chapters.values() for section in chapter]
    content = {
        "figures": sections_figures(sections),
        "templates": TEMPLATES,
        "config": PLOT_CONFIG,
        "tables": {card.key: _packed(to_csv(card.data())) for card in cards(sections) if card.data},
    }
    script, digest = _script()
    return templates.get_template("report.html").render(
        title=", ".join(dict.fromkeys(sweep.data_name for sweep in view.sweeps)),
        subtitle=f"{count(len(view.runs), 'run')} of {count(len(view.sweeps), 'sweep')} · written {date.today()}",
        chapters={
            name: Markup(sections_html(chapter, level=2 if chapter[0].title else 3))
            for name, chapter in chapters.items()
        },
        content=content,
        style=Markup("\n".join(map(_asset, STYLES))),
        script=Markup(script),
        digest=digest,
    )


def file_name(view: View) -> str:
    return f"forestlab-{view.sweeps[0].sweep_id[:8]}.html"


def _chapters(view: View) -> Iterator[tuple[str, list[Section]]]:
    """Each page, once for each group of runs that may share an axis."""
    found = scopes(view)
    for index, scope in enumerate(found):
        own = View(view.store, urlencode({**DEFAULTS, **view.query, "runs": view.selection.text, GROUP: index}))
        for page in CHAPTERS:
            sections = list(page_sections(page, own))
            if len(found) == 1:
                yield page.title, sections
            else:
                yield f"{page.title} {index + 1}", [_within(section, index, scope.title) for section in sections]


def _within(section: Section, index: int, title: str) -> Section:
    """A section whose cards and questions cannot be taken for another group's."""

    def marked(block: Block) -> Block:
        if isinstance(block, Chart | Table):
            return replace(block, key=f"{block.key}-{index + 1}")
        return replace(block, question=f"{block.question} ({title})") if isinstance(block, Answer) else block

    return replace(section, blocks=list(map(marked, section.blocks)))


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode("utf-8-sig"), compresslevel=3, mtime=0)).decode()


def _asset(path: str) -> str:
    return files("dashboard").joinpath(path).read_text(encoding="utf-8")


@cache
def _script() -> tuple[str, str]:
    """The report's one script, and the hash by which its content security policy allows it and no other."""
    script = ";\n".join([get_plotlyjs(), *map(_asset, SCRIPTS)])
    return script, base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
