"""Which features? Rankings across runs or methods, and how far they agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import rankings as draw
from forestlab.charts.marks import Unit
from forestlab.charts.rankings import USUAL_TOP, importance_unit, method_choices, method_name, ranking_table
from forestlab.charts.scope import Scope, elaborate_first, in_a_row
from forestlab.charts.sides import moves_chart
from forestlab.conclusions import METHODS, Features, Ranking
from forestlab.conclusions.features import agreement, rankings
from forestlab.conclusions.moves import Moves
from forestlab.records import Run

from ..components.blocks import Badge, Block, Button, Callout, Cell, Chart, Estimate, Headline, Section, Table
from ..components.content import content
from ..frame import controls
from ..frame.view import Page, View
from .needed import needed
from .scope import OneSide, chosen_run, history, run_select, scope_of, switcher
from .sides import each_side

QUESTION = "Which features?"
ACROSS = {"runs": "Runs", "methods": "Methods"}
MOST_TOP = 50
MOST_PANELS = 6


@dataclass(frozen=True)
class Choice:
    """What the controls ask for. `lead` orders the features; `columns` are the rankings to compare, by name."""

    scope: Scope
    run: Run
    lead: Ranking
    across: str
    columns: dict[str, Ranking]
    top: int
    search: str

    def rows(self, ranking: Ranking) -> pd.DataFrame:
        """The ranking's leaders, among the features that match the search."""
        return self.matching(ranking.table)

    def matching(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.search:
            table = table[table["feature"].str.contains(self.search, case=False, regex=False)]
            # "x1" must not be crowded out by x10 to x1999.
            table = table.iloc[np.argsort(table["feature"].str.lower() != self.search.lower(), kind="stable")]
        return table.head(self.top)


def _ranking(run: Run, method: str) -> Ranking:
    """By `method`, or else by the best that the run has: a single tree has no OOB rows."""
    own = rankings(run)
    return next(own[name] for name in (method, *METHODS) if name in own)


def _choice(view: View) -> Choice | None:
    scope = scope_of(view)
    if not (methods := method_choices(scope.runs)):
        return None
    run = next(filter(rankings, (chosen_run(view, scope), *scope.runs)))
    lead = _ranking(run, view.choice("method", methods))
    across = view.choice("across", ACROSS, "runs" if len(scope.runs) > 1 or run.side else "methods")
    if across == "runs":
        by_m = sorted(scope.runs, key=lambda one: (one.side and one.side.place, not one.kind.has_oob, one.settings.m))
        columns = {scope.names[one.run_id]: own for one in by_m if (own := rankings(one).get(lead.method))}
    else:
        columns = {method_name(name): rankings(run)[name] for name in METHODS if name in rankings(run)}
    top = int(view.number("top", 1, MOST_TOP) or USUAL_TOP)
    return Choice(scope, run, lead, across, columns, top, view.text("search").strip())


@content
@each_side
def answer(view: View) -> list[Section]:
    scope = scope_of(view)
    features, needs = scope.conclusions.features, scope.conclusions.needs
    details = [*([needs.sentence] if needs and needs.measured else []), *features.notes]
    return [Section([Headline(features.sentence, QUESTION, details), *history(view, scope, "selection")])]


def toolbar(view: View) -> Any:
    scope = scope_of(view)
    if not (methods := method_choices(scope.runs)):
        return None
    return controls.toolbar(
        controls.segmented(view, "across", "Compare", ACROSS, "runs") if len(scope.runs) > 1 else None,
        run_select(view, scope),
        controls.select(view, "method", "Method", methods),
        controls.number(view, "top", "Top", USUAL_TOP, min=1, max=MOST_TOP, step=1),
        controls.search(view, "search", "Search", "Feature name"),
    )


@content
def moved(view: View) -> list[Section]:
    choice = _choice(view)
    moves = choice and Moves.of(choice.scope.leads, view.choice("method", method_choices(choice.scope.runs)))
    if (
        not choice
        or not moves
        or not (features := list(choice.matching(moves.ranks.reset_index(names="feature"))["feature"]))
    ):
        return []
    chart, table = moves_chart(choice.scope, moves, features), _moves_table(moves, features)
    return [
        Section([replace(chart, width="half"), replace(table, width="half")], "What moved?", "\n".join(moves.sentences))
    ]


def _moves_table(moves: Moves, features: Sequence[str]) -> Table:
    first, *later = moves.rankings
    shifts = {label: moves.shifts(label) for label in later}

    def cell(name: str, label: str) -> Cell:
        if pd.isna(rank := moves.ranks.loc[name, label]):
            return Badge("not used")
        if label == first:
            return f"{rank:,}"
        shift = shifts[label].get(name)
        return Estimate(
            f"{rank:,}", "new" if shift is None else f"{'▲' if shift > 0 else '▼'} {abs(shift)}" if shift else ""
        )

    rows = [[name, *(cell(name, label) for label in moves.rankings)] for name in features]
    caption = f"An arrow counts the places gained or lost on “{first}”, among the features that both sweeps use."
    data = partial(moves.ranks.reset_index, names="feature")
    return Table("ranks-by-sweep", "Rank, by sweep", ["Feature", *moves.rankings], rows, data, caption=caption)


@content
@each_side
def evidence(view: View) -> list[Section]:
    choice = _choice(view)
    if choice is None:
        return []
    if choice.rows(choice.lead).empty:
        return [Section([Callout(f"No feature's name contains “{choice.search}”.")])]
    # Beside another side, the recommended run is enough.
    panels = _panels(choice)[: 1 if isinstance(view, OneSide) and choice.across == "runs" else None]
    return [Section([*panels, _table(choice), *_refit(choice)])]


@content
def agreements(view: View) -> list[Section]:
    choice = _choice(view)
    return [_agreement(choice)] if choice and len(choice.columns) > 1 and len(choice.rows(choice.lead)) else []


def _panels(choice: Choice) -> list[Chart]:
    scope, shown = choice.scope, [choice.lead, *choice.columns.values()]
    if choice.across == "runs":
        runs = scope.runs if len(scope.runs) <= MOST_PANELS else scope.conclusions.verdict.runs
        # With a single model, the ends of the range of m are the most telling company.
        ends = list(choice.columns.values()) if len(runs) == 1 else []
        company = [_ranking(run, choice.lead.method) for run in elaborate_first(runs) if rankings(run)]
        shown = [choice.lead, *ends[:1], *ends[-1:], *company]
    shown = [one for one in dict.fromkeys(shown) if len(choice.rows(one))][:MOST_PANELS]
    charts = []
    for one in shown:
        run, method = scope.names[one.run_id], method_name(one.method)
        title, subject = (run, method) if choice.across == "runs" else (method, run)
        chart = draw.ranking_chart(scope, one, choice.rows(one))
        charts.append(replace(chart, title=title, caption=f"{subject}. {chart.caption}".strip()))
    return in_a_row(charts)


def _ranks(ranking: Ranking, features: Sequence[str]) -> list[float]:
    position = dict(zip(ranking.features, ranking.rank.tolist(), strict=True))
    return [position.get(name, np.nan) for name in features]


def _table(choice: Choice) -> Table:
    lead, rows = choice.lead, choice.rows(choice.lead).to_dict("records")
    findings = Features(runs=(choice.run,), methods=METHODS, lead_run=choice.run)
    unit, signal = importance_unit(choice.scope, lead.method), findings.signal
    others = [one for method in METHODS if (one := rankings(choice.run).get(method)) and one is not lead]
    ranks = [_ranks(one, [row["feature"] for row in rows]) for one in others]

    def finding(name: str) -> Cell:
        if name in findings.overrated:
            return Badge("MDI overrates it", "warning")
        if signal is None:
            return ""
        return Badge("above noise", "good") if name in signal else Badge("may be noise")

    def cells(row: dict[str, Any], *other_ranks: float) -> list[Cell]:
        value, se, sd = (unit.shown(row[name]) for name in ("value", "se", "sd"))
        size, name = (se, "SE") if np.isfinite(se) else (sd, "SD")
        like = np.fmax(abs(value), size)
        spread = f"± {unit.text(size, like)} {name}" if np.isfinite(size) else ""
        span = f"({row['best_rank']:,} to {row['worst_rank']:,})" if row["best_rank"] != row["worst_rank"] else ""
        own = [Estimate(f"{row['rank']:,}", span), Estimate(unit.text(value, like), spread)]
        return [row["feature"], finding(row["feature"]), *own, *(f"{rank:,}" for rank in other_ranks)]

    header = ["Feature", "Finding", "Rank", method_name(lead.method)]
    header += [f"Rank by {wording.METHOD_NAMES[one.method]}" for one in others]
    caption = (
        f"{unit.title}. "
        f"{len(rows):,} of {wording.count(len(lead.features), 'feature')} in {choice.scope.names[lead.run_id]}, "
        "with each rank's range over repeats. SE is across rows and SD across trees. The CSV has every feature."
    )
    body = [cells(*each) for each in zip(rows, *ranks, strict=True)]

    def data() -> pd.DataFrame:
        return pd.concat([ranking_table(choice.scope, one) for one in findings.rankings], ignore_index=True)

    return Table("features", "Each feature", header, body, data, caption=caption, text_columns=2)


def _refit(choice: Choice) -> list[Block]:
    total = len(choice.lead.features)
    if choice.top >= total or choice.search:
        return []
    arguments: dict[str, str | int] = {"id": choice.run.run_id, "top_features": choice.top}
    ranking = _ranking(choice.run, METHODS[0])
    text = (
        f"A refit of {choice.scope.names[choice.run.run_id]} on its top {choice.top} of {total:,} features by "
        f"{wording.METHOD_NAMES[ranking.method]} shows what the smaller model costs."
    )
    button = Button(f"Refit on the top {choice.top}", "top-features", arguments)
    return [Callout(text, title="Would fewer do?", button=button, in_report=False)]


def _agreement(choice: Choice) -> Section:
    names, compared = list(choice.columns), list(choice.columns.values())
    leads = [choice.lead, *(one for run in choice.scope.leads[1:] if (one := rankings(run).get(choice.lead.method)))]
    leads = leads if choice.across == "runs" else leads[:1]
    features = list(dict.fromkeys(name for one in leads for name in choice.rows(one)["feature"]))
    ranks = np.array([_ranks(one, features) for one in compared], dtype=float).T
    subject = method_name(choice.lead.method) if choice.across == "runs" else choice.scope.names[choice.run.run_id]
    flow = draw.flow_chart(dict(zip(features, ranks, strict=True)), names, f"Rank flow across {choice.across}", subject)
    found, heat = agreement(compared, names, choice.top), draw.agreement_chart
    overlap = Unit(f"Top {found.k} overlap", True)
    maps = [
        heat(
            "rank-correlation",
            found.correlation,
            Unit("Rank correlation"),
            "Spearman. A feature that a ranking lacks is last.",
        ),
        heat("top-overlap", found.overlap, overlap, "The share of leaders that both hold."),
    ]
    if choice.top >= found.features:
        del maps[1]  # Every ranking holds all the features.
    elif len(names) <= 24:
        maps = [replace(chart, width="half") for chart in maps]
    return Section([flow, *maps], "Do the rankings agree?", found.sentence)


PAGE = Page(
    path="/features", title="Features", sections=[switcher, answer, toolbar, moved, evidence, needed, agreements]
)
