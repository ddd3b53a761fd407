"""The report: the answers and their evidence in one HTML file that asks nothing of any server."""

import base64
import gzip
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from forestlab.api import compare
from forestlab.charts.theme import TEMPLATES
from forestlab.conclusions.failings import WHERE_IT_FAILS
from forestlab.conclusions.quality import HOW_GOOD, quality
from forestlab.errors import ForestlabError
from forestlab.io.writing import csv_download, explained
from forestlab.records import Run, Side, Sweep
from forestlab.sweeps.lookup import Id, StoreLike, as_store, id_text
from forestlab.sweeps.result import SweepResult, data_notices
from forestlab.sweeps.sides import sides_of
from forestlab.sweeps.spec import make_spec
from forestlab.sweeps.subgroups import Files, as_files
from forestlab.wording import Said, count, lead_and_rest, listing, value_text

from .components.blocks import Block, Callout, Chart, Headline, Note, Section, Stat, Stats, Table, cards
from .components.content import PLOT_CONFIG, page_sections, sections_figures, sections_html, templates
from .frame import selection, sweep_parts
from .frame.view import View
from .options import by_label
from .pages import effects, failings, features, trajectories, tuning, verdict
from .pages.footing import footings
from .pages.overview import GLANCES, Cards, cards_of, targets
from .pages.scope import GROUP, scopes
from .pages.sides import of_each, what_differs

# Of the address, only what changes a conclusion or adds one. A page's search, filter or choice of run is no part.
KEPT = ("tolerance", "cost_ratio", "by")
# A reader has no controls, so the report shows the test curves that the page leaves a click away.
DEFAULTS = {"errors": "oob,forward,test", "layout": "errors"}
SCRIPTS = ("assets/charts.js", "components/templates/report.js", "assets/picture.js")
STYLES = ("assets/vendor/bootstrap.min.css", "assets/base.css", "assets/charts.css", "components/templates/report.css")


def summary(view: View) -> list[Section]:
    """A client's answers, with what would make them wrong beside the first. How the model was chosen follows."""
    found, notices = scopes(view), data_notices(view.sweeps)
    doubts = [notice.message for notice in notices if notice.kind == "leak"]
    doubts += filter(None, (" ".join(scope.conclusions.damage) for scope in found))
    for sweep in view.sweeps:
        if sweep.status != "finished":
            state = "is still running" if sweep.status == "running" else "did not finish"
            doubts.append(f"{sweep.name} {state}. Only its finished runs are here.")
    first, *rest = (block for own in cards_of(view) for block in _answers(own))
    blocks = [
        *what_differs(view),
        first,
        *(Callout(text, "warning") for text in doubts),
        *footings(view.sweeps, linked=False),
        *rest,
    ]
    about: list[Block] = [_size(view, view.sweeps[0])] if len(view.sweeps) == 1 else []
    about += [Callout(sweep.note, title=f"Note on {sweep.name}.") for sweep in view.sweeps if sweep.note]
    about += [Callout(notice.message, "warning") for notice in notices if notice.kind != "leak"]
    return [Section(blocks, "Summary"), *([Section(about, "About the data")] if about else [])]


def _answers(own: Cards) -> list[Block]:
    note, whole = partial(Note, caption=own.caption), partial(of_each, own.scope, brief=False)

    def lead_alone(topic: str) -> Block:
        question, glance = GLANCES[topic]
        return note(question, Said(lead_and_rest(glance(own.scope, own.view)[0])[0]), width="third")

    return [
        note(HOW_GOOD, whole(lambda side: quality(side.lead)), prominent=True),
        *own.drivers(),
        note(WHERE_IT_FAILS, whole(partial(failings.sentence, own.view))),
        *map(lead_alone, ("verdict", "trajectories", "tuning")),
    ]


def _size(view: View, sweep: Sweep) -> Stats:
    details = sweep.details
    classes = sweep.profile.classes
    sealed = "revealed in a rerun" if view.reveal_of(sweep) else "not yet looked at"
    return Stats(
        [
            Stat("Target", sweep.target, f"{len(classes)} classes" if classes else "regression"),
            Stat("Features", f"{len(details.features):,}"),
            Stat("Training rows", f"{details.n_train:,}"),
            Stat("Test rows", f"{details.n_test:,}", sealed if sweep.blind else ""),
        ]
    )


def _origin(sweep: Sweep, side: Side | None) -> Table:
    details = sweep.details
    options = {name: value for name, value in details.spec.items() if value not in (None, [], "")}
    facts = {
        "Sweep": sweep.sweep_id,
        "Started": sweep_parts.started(sweep),
        "Data": f"{sweep.data_name}, {sweep.profile.rows:,} rows, content hash {sweep.fingerprint[:16]}",
        "How it was read": " ".join(map(by_label, sweep.profile.steps)),
        "Rerun of": sweep.rerun_of,
        "Options": "; ".join(f"{name} = {_option(value)}" for name, value in options.items()),
        "Versions": ", ".join(f"{name} {version}" for name, version in details.versions.items()),
        "To repeat it": f"forestlab rerun {sweep.sweep_id[:8]}",
    }
    rows = [[name, value] for name, value in facts.items() if value]
    return Table(
        f"origin-{sweep.sweep_id}",
        f"{sweep.name} ({side.label})" if side else sweep.name,
        [],
        rows,
        text_columns=2,
        wrap=True,
    )


def _option(value: object) -> str:
    return listing(map(value_text, value), 20) if isinstance(value, list) else value_text(value)


@dataclass(frozen=True)
class Report:
    path: Path
    run_ids: tuple[str, ...] = field(repr=False)


def report(
    ids: Id | Sequence[Id],
    output: str | os.PathLike[str] | None = None,
    *,
    store: StoreLike = None,
    tolerance: float | None = None,
    cost_ratio: float | None = None,
    by: str | None = None,
    data: Files = None,
) -> Report:
    """Write the answers and charts of a sweep or run, or of a list of them, as one HTML file that opens offline.

    The options are those of `show`. A result is reported as it was shown: its runs, tolerance, cost ratio and `by`.
    """
    given = [ids] if isinstance(ids, str | SweepResult | Run) else list(ids)
    if not given:
        raise ForestlabError("Name the sweeps or runs to report on.")
    for shown in (each for each in given if isinstance(each, SweepResult)):
        tolerance = shown.tolerance if tolerance is None else tolerance
        cost_ratio = shown.cost_ratio if cost_ratio is None else cost_ratio
        by = by or next((found.column for found in shown.by_subgroup), None)
    # Pages pass over a bad value in an address, and a call must refuse it.
    asked, opened = make_spec({"tolerance": tolerance, "cost_ratio": cost_ratio}), as_store(store, given[0])
    chosen = [id for each in given for id in _ids_of(each)]
    if by or data is not None:
        compare(*chosen, store=opened, by=by, data=data)  # for its refusals
    query = {
        "runs": selection.encode(map(opened.find, chosen)),
        "tolerance": 100 * asked.tolerance if asked.tolerance else "",
        "cost_ratio": asked.cost_ratio or "",
        "by": by or "",
    }
    view = View(opened, urlencode(query), files=as_files(data))
    document = render_report(view)
    path = Path(output or file_name(view)).expanduser()
    with explained(path):
        path.write_bytes(document.encode())
    return Report(path, tuple(run.run_id for run in view.runs))


def _ids_of(id: Id) -> list[str]:
    """A result may hold several sweeps, or only some of a sweep's runs."""
    if not isinstance(id, SweepResult) or not id.runs:
        return [id_text(id)]
    held = {run.run_id for run in id.runs}
    partly = {run.sweep.id for run in id.store.runs([sweep.id for sweep in id.sweeps]) if run.run_id not in held}
    return list(dict.fromkeys(run.id if run.sweep.id in partly else run.sweep.id for run in id.runs))


def render_report(view: View) -> str:
    """The report on the runs that `view` selects."""
    if not view.runs:
        raise ForestlabError("There is no finished run to report on. Choose a sweep that has at least one.")
    view = _for_report(view)
    sides = sides_of(tuple(view.sweeps))
    provenance = Section([_origin(sweep, sides.get(sweep.sweep_id)) for sweep in view.sweeps], "Provenance")
    chapters = {"Summary": summary(view), **dict(_chapters(view)), "Provenance": [provenance]}
    sections = [section for chapter in chapters.values() for section in chapter]
    content = {
        "figures": sections_figures(sections),
        "templates": TEMPLATES,
        "config": PLOT_CONFIG,
        "tables": {card.key: _packed(csv_download(card.data())) for card in cards(sections) if card.data},
    }
    script, digest = _script()
    return templates.get_template("report.html").render(
        title="Predicting " + listing(targets(view), 3),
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


def _for_report(view: View, group: int = 0) -> View:
    # Of two classes, `class` is the one that a cost ratio refers to. Of more, it only picks a curve.
    names = [*KEPT, "class"] if all(len(sweep.profile.classes) == 2 for sweep in view.sweeps) else KEPT
    kept = {name: view.query[name] for name in names if name in view.query}
    query = urlencode({**DEFAULTS, **kept, "runs": view.selection.text, GROUP: group})
    return View(view.store, query, printed=True, files=view.files)


def _chapters(view: View) -> Iterator[tuple[str, list[Section]]]:
    """What a client asks first and the forest's own settings last, for each group of runs that may share an axis."""
    found = scopes(view)
    for index, scope in enumerate(found):
        own = _for_report(view, index)
        judged = list(page_sections(verdict.PAGE, own))
        turn = next((at for at, section in enumerate(judged) if section.title == verdict.ERRS), len(judged))
        chapters = {
            "Verdict": judged[:turn],
            "Features": page_sections(features.PAGE, own),
            **({"Effects": page_sections(effects.PAGE, own)} if scope.conclusions.effects.lead else {}),
            "Mistakes": [*failings.answer.build(own), *judged[turn + 1 :]],
            "Trees": page_sections(trajectories.PAGE, own),
            "Tuning": page_sections(tuning.PAGE, own),
        }
        for title, sections in chapters.items():
            if len(found) == 1:
                yield title, list(sections)
            else:
                yield f"{title} {index + 1}", [_within(section, index, scope.title) for section in sections]


def _within(section: Section, index: int, title: str) -> Section:
    """A section whose cards and questions cannot be taken for another group's."""

    def marked(block: Block) -> Block:
        if isinstance(block, Chart | Table):
            return replace(block, key=f"{block.key}-{index + 1}")
        return replace(block, question=f"{block.question} ({title})") if isinstance(block, Headline) else block

    return replace(section, blocks=list(map(marked, section.blocks)))


def _packed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, compresslevel=3, mtime=0)).decode()


def _asset(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


@cache
def _script() -> tuple[str, str]:
    """The report's one script, and the hash by which its content security policy allows it and no other."""
    script = ";\n".join([get_plotlyjs(), *map(_asset, SCRIPTS)])
    return script, base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
