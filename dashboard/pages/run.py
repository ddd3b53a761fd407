"""Run: one configuration in full. What it is, how it did, what it looks like, and where it came from."""

from dataclasses import replace
from typing import Any

import dash_bootstrap_components as dbc
import pandas as pd
from dash import html

from forestlab.charts import tuning
from forestlab.charts.regions import regions_figure
from forestlab.charts.theme import class_swatches
from forestlab.charts.tree import Node, rules_frame, unfold
from forestlab.conclusions.held_out import damage, held_out_part
from forestlab.errors import ForestlabError
from forestlab.kinds import OUTSIDE
from forestlab.parameters import PARAMETERS, SETTINGS, Parameter
from forestlab.profile import Column, DataProfile
from forestlab.records import Run, Sweep, sweep_of
from forestlab.sweeps.result import data_notices
from forestlab.wording import (
    capital,
    count,
    error_name,
    error_text,
    error_texts,
    error_word,
    listing,
    number,
    run_labels,
    seconds_text,
    setting_text,
)

from ..components.blocks import Badge, Block, Callout, Cell, Chart, Headline, Section, Stat, Stats, Table, Text, Width
from ..components.content import content
from ..frame import controls, sweep_parts
from ..frame.markup import rendered
from ..frame.selection import home_of, labelled
from ..frame.view import Page, View
from ..options import as_text, by_label, rerun_link
from .final_model import final_model
from .footing import footings
from .scope import scope_of

ID_DIGITS = 12
MOST_COLUMNS = 200
NAMED_LEVELS = 6
DEPTHS = {str(depth): str(depth) for depth in range(1, 9)}
DEFAULT_DEPTH = "3"
PLACES = {"oob": "out of bag", "forward": "in forward validation", "cv": "in cross-validation"}
DOWNLOADED = {"name", "role", "missing", "reason"}


def shown_run(view: View) -> Run | None:
    """The run that the address names, or else the one that the other pages recommend."""
    prefix, chosen = view.text("run"), labelled(view.runs)
    if not prefix:
        try:
            return scope_of(view).lead if chosen else None
        except ForestlabError:  # A lost artifact leaves nothing to recommend by, but the run can still be shown.
            return chosen[0]
    if near := [run for run in chosen if run.run_id.startswith(prefix)]:
        return near[0]
    view.all_sweeps()  # so that the page follows a run that is not among the chosen ones
    try:
        found = view.store.find(prefix)
    except ForestlabError:
        return None
    return found if isinstance(found, Run) else None


def summary_section(run: Run) -> Section:
    task, metrics = run.sweep.task, run.metrics
    errors = {f"{part}_error": capital(error_name(task, part)) for part in (held_out_part(run), "test")}
    errors["train_error"] = f"Training {error_word(task)}"
    stats = [
        Stat(label, error_text(metrics[name], task), _spread(run, name))
        for name, label in errors.items()
        if name in metrics
    ]
    if "leaves" in metrics:
        note = f"depth {metrics['depth']:.0f}" + ("" if run.kind.is_one_tree else ", for the average tree")
        stats.append(Stat("Leaves", f"{metrics['leaves']:,.0f}", note))
    if "penalty" in metrics:
        stats.append(Stat("Penalty", number(metrics["penalty"]), "alpha" if task == "regression" else "1 / C"))
    if "rounds_kept" in metrics:
        note = f"of up to {metrics['rounds_allowed']:,.0f}, at a learning rate of {metrics['learning_rate']:g}"
        stats.append(Stat("Rounds", f"{metrics['rounds_kept']:,.0f}", note))
    if "fit_seconds" in metrics:
        stats.append(Stat("Time to fit", seconds_text(metrics["fit_seconds"]), "for one repeat"))
    headline = Headline(_sentence(run), run.name, [run.note] if run.note else [])
    return Section([headline, *footings([run.sweep]), Stats(stats)])


def settings_section(run: Run) -> Section:
    details, spec = run.sweep.details, run.sweep.details.spec
    taken = (each for each in SETTINGS.values() if each.applies_to(run.kind) and run.kind is not OUTSIDE)
    grown = [
        ("Model", run.kind.label),
        *((each.title, _setting(each, getattr(run.settings, each.name))) for each in taken),
    ]
    measured = [
        ("Repeats", str(run.repeats)),
        ("Seed", setting_text(spec.get("seed"))),
        ("Held out", run.sweep.split or "random rows"),
        *([("Weighted by", run.sweep.weight)] if run.sweep.weight else []),
        ("Training rows", f"{details.n_train:,}"),
        ("Test rows", f"{details.n_test:,}" + (" (blind)" if run.sweep.blind else "")),
        ("Test file", spec["test_file"]) if spec.get("test_file") else ("Split seed", str(spec.get("split_seed"))),
        ("New split each repeat", setting_text(details.resplit)),
        *([("Positive class", details.positive or "mean over classes")] if run.sweep.profile.classes else []),
        ("Data fingerprint", run.sweep.fingerprint[:ID_DIGITS]),
        ("Sweep ID", run.sweep.sweep_id[:ID_DIGITS]),
        ("Run ID", run.run_id[:ID_DIGITS]),
    ]
    tables = [
        _pairs("settings", "Settings", "Setting", grown),
        _pairs("protocol", "Split and seeds", "Item", measured),
        _pairs("versions", "Versions", "Library", list(details.versions.items())),
    ]
    return Section(tables, title="How it was made")


def data_section(sweep: Sweep) -> Section:
    profile, used, notices = sweep.profile, set(sweep.details.features), data_notices([sweep])
    blocks: list[Block] = [Callout(each.message, "warning", link=rerun_link(each, sweep)) for each in notices]
    if account := [*_reading_options(profile), *map(by_label, profile.steps)]:
        blocks.append(Text(" ".join(account)))
    more = f"The first {MOST_COLUMNS} of {len(profile.all_columns):,}. The CSV has them all."
    blocks.append(
        Table(
            "columns",
            "Columns",
            ["Column", "Role", "Remark", "Missing"],
            [
                _column_row(column, used, duties(profile).get(column.name))
                for column in profile.all_columns[:MOST_COLUMNS]
            ],
            lambda: pd.DataFrame(column.model_dump(include=DOWNLOADED) for column in profile.all_columns),
            caption=more if len(profile.all_columns) > MOST_COLUMNS else "",
            text_columns=3,
        )
    )
    return Section(blocks, title="The data", lead=data_sentence(profile))


def _reading_options(profile: DataProfile) -> list[str]:
    """A sentence for each that was chosen, in the form's words."""
    reading = (each for each in PARAMETERS.values() if each.form == "reading")
    chosen = ((each, value) for each in reading if (value := getattr(profile.options, each.name, None)))
    return [
        f"{each.title}: {'yes' if value is True else (each.choices or {}).get(value) or as_text(value)}."
        for each, value in chosen
    ]


def data_sentence(profile: DataProfile) -> str:
    dropped = f" ({profile.dropped_rows:,} more were left out)" if profile.dropped_rows else ""
    task = f"{len(profile.classes)} classes" if profile.classes else "a number"
    size = f"{count(profile.rows, 'row')}{dropped} and {count(len(profile.features), 'feature')}"
    return f"{profile.name} has {size}. The target, {profile.target}, is read as {task}."


def duties(profile: DataProfile) -> dict[str | None, str]:
    """By name, the columns that rows are held out by and weighted by, and what they are."""
    validation = profile.validation
    found = {validation.column: "group" if validation.kind == "groups" else "time"}
    return found | {profile.weighting.column: "weight"} if profile.weighting else found


def remark(column: Column) -> str:
    """Why a column was left out, or what it is derived from, or else its first levels."""
    if column.part and not column.reason:
        return f"the {column.part} of {column.source}"
    return column.reason or listing(column.levels, NAMED_LEVELS)


def _sentence(run: Run) -> str:
    settings, task = run.settings, run.sweep.task
    subject = run.kind.subject.format(trees=count(settings.trees, "tree"), m=settings.m)
    places = {f"{part}_error": place for part, place in PLACES.items()}
    places["test_error"] = f"on {count(run.sweep.details.n_test, 'test row')}"
    results = [
        f"{error_text(run.metrics[name], task)} {place}" for name, place in places.items() if name in run.metrics
    ]
    if not results:
        return f"{subject} predicts {run.sweep.target}. It has no result on rows that it did not see."
    error = "an error" if task == "classification" else "an RMSE"
    return f"{subject} predicts {run.sweep.target} with {error} of {' and '.join(results)}."


def _setting(parameter: Parameter, value: object) -> str:
    return parameter.automatic if value is None and parameter.automatic else setting_text(value)


def _spread(run: Run, name: str) -> str:
    _, spread = error_texts(run.metrics[name], run.sweep.task, run.metrics.get(f"{name}_sd"))
    over = f"over {run.repeats} repeats" if run.repeats > 1 else "from seed to seed"
    return f"{spread} {over}" if spread else "one repeat"


def _pairs(key: str, title: str, heading: str, rows: list[tuple[str, str]]) -> Table:
    return Table(key, title, [heading, "Value"], rows, width="third")


def _column_row(column: Column, used: set[str], duty: str | None) -> list[Cell]:
    role: Cell = column.role
    if column.role == "target":
        role = Badge("target", "good")
    elif duty:
        role = Badge(f"{duty}, and a feature" if column.name in used else duty, "good")
    elif column.name not in used:
        role = Badge("ignored" if column.role == "ignored" else "not in this sweep")
    return [column.name, role, remark(column), f"{column.missing:,}"]


def depth_control(view: View) -> Any:
    if not (run := _single_tree(view)):
        return None
    weighted = " Its classes are weighted, so a branch can predict one that few of its rows have."
    if run.sweep.weight and run.sweep.profile.classes:
        weighted = " Its rows are weighted, so a branch can predict a class that few of them have."
    elif not run.settings.class_weight:
        weighted = ""
    about = "As grown in the first repeat." + weighted
    head = html.Div([html.H2("The tree"), html.P(about)], className="page-head")
    return html.Div(
        [head, controls.segmented(view, "depth", "Depth shown", DEPTHS, DEFAULT_DEPTH)], className="spread titled"
    )


def drawing(view: View) -> Any:
    run = _single_tree(view)
    if not run:
        return None
    return rendered("tree.html", root=_root(view, run), legend=class_swatches(run.sweep.profile.classes))


@content
def rules(view: View) -> list[Section]:
    run = _single_tree(view)
    if not run:
        return []
    ends = list(_root(view, run).ends())
    classes = ends[0].purity >= 0
    table = Table(
        "rules",
        "Rules",
        ["If", "Then", *(["Share"] if classes else []), "Rows"],
        [
            [end.rule.short, end.prediction, *([f"{end.purity:.0%}"] if classes else []), f"{end.rows:,}"]
            for end in ends
        ],
        lambda: rules_frame(ends),
        caption=f"{count(len(ends), 'rule')} at this depth. Each training row meets exactly one.",
        text_columns=2,
    )
    return [Section([table])]


@content
def charts(view: View) -> list[Section]:
    run = shown_run(view)
    if not run:
        return []
    blocks: list[Block] = []
    width: Width = "half" if {"pruning", "regions"} <= set(run.tables) else "full"
    if "pruning" in run.tables:
        blocks.append(replace(tuning.pruning_chart(run), width=width))
    if "regions" in run.tables:
        regions = run.table("regions")
        figure, legend = regions_figure(regions, run.sweep.table("points"), run.sweep.details)
        caption = "What the first repeat predicts all over the plane, with the rows themselves on top."
        blocks.append(
            Chart("regions", "Decision regions", figure, lambda: regions, caption=caption, legend=legend, width=width)
        )
    return [Section(blocks)] if blocks else []


def _single_tree(view: View) -> Run | None:
    run = shown_run(view)
    return run if run and run.kind.is_one_tree else None


def _root(view: View, run: Run) -> Node:
    depth = int(view.choice("depth", DEPTHS, DEFAULT_DEPTH))
    return unfold(run.table("nodes"), run.sweep.profile, depth, weighted=bool(run.settings.class_weight))


def toolbar(view: View) -> Any:
    run = shown_run(view)
    if run is None:
        return _absent(view)
    choices = {each.run_id: each for each in labelled(view.runs)}
    if run.run_id not in choices:
        choices = {each.run_id: each for each in [*view.store.runs([run.sweep.sweep_id]), run]}
    names = {run_id[:ID_DIGITS]: name for run_id, name in run_labels(list(choices.values())).items()}
    select = dbc.Select(
        id=controls.bound("run", None), value=run.run_id[:ID_DIGITS], options=controls.as_options(names)
    )
    chooser = controls.labelled("Run", select)
    home = html.A(run.sweep.name, href=home_of(run.sweep))
    origin = html.Span(["of ", home], className="muted")
    restore = controls.action_button("Restore", "restore", {"id": run.run_id, "name": run.name}, primary=True)
    actions = html.Div([restore] if run.deleted else sweep_parts.rerun_buttons(view, run), className="actions")
    bar = html.Div([chooser, origin, *sweep_parts.tags(run.sweep), actions], className="selection run-bar")
    notices = [
        sweep_parts.notice(fault, "warning") for fault in ["This run is deleted."] * run.deleted + [*damage([run])]
    ]
    return [bar, *notices, None if run.deleted else sweep_parts.standing(run.sweep)]


@content
def summary(view: View) -> list[Section]:
    run = shown_run(view)
    return [summary_section(run)] if run else []


@content
def final(view: View) -> list[Section]:
    run = shown_run(view)
    return [Section(blocks)] if run and (blocks := final_model(view, run)) else []


@content
def record(view: View) -> list[Section]:
    run = shown_run(view)
    return [settings_section(run), data_section(run.sweep)] if run else []


def lineage(view: View) -> Any:
    run = shown_run(view)
    if run is None:
        return None
    own = {run.sweep.sweep_id, run.run_id}
    return rendered(
        "lineage.html",
        earlier=_ancestors(view, run.sweep),
        own=run.sweep,
        later=[sweep for sweep in reversed(view.all_sweeps()) if sweep.rerun_of in own],
        home_of=home_of,
        parts=sweep_parts,
    )


def _absent(view: View) -> Any:
    if not view.text("run"):
        return sweep_parts.no_runs(view)
    every = controls.link_button("See all runs", view.link("/runs"), primary=True)
    return sweep_parts.empty("There is no such run", "This store holds no run with that ID.", every, whole_page=True)


def _ancestors(view: View, sweep: Sweep) -> list[Sweep]:
    """Oldest first, as far back as the store still holds them."""
    found: list[Sweep] = []
    while sweep.rerun_of:
        try:
            sweep = sweep_of(view.store.find(sweep.rerun_of))
        except ForestlabError:
            break
        if sweep in found:  # Tags can be edited in the MLflow UI.
            break
        found.insert(0, sweep)
    return found


PAGE = Page(
    path="/run",
    title="Run",
    sections=[toolbar, summary, final, depth_control, drawing, rules, charts, record, lineage],
    compares=False,
)
