"""`SweepResult`, which the public functions return, and then its parts that the terminal and the pages show too."""

from __future__ import annotations

import copy
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from forestlab import wording
from forestlab.conclusions import Answer, Conclusions, conclude, footing
from forestlab.conclusions.effects import KEYS, UNMEASURED
from forestlab.conclusions.reasons import Reasons
from forestlab.conclusions.subgroups import Subgroups
from forestlab.errors import ForestlabError
from forestlab.profile import Notice, Remedy
from forestlab.records import Run, Sweep, SweepDetails
from forestlab.sweeps import lineage
from forestlab.sweeps.formats import sweep_options
from forestlab.sweeps.run_table import aligned, cells, html_table
from forestlab.sweeps.sides import side_by_side
from forestlab.sweeps.subgroups import Files, as_files, as_frame, subgroups, table_cells

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from forestlab.store import Store

ERRORS = (
    "oob_error",
    "oob_error_sd",
    "forward_error",
    "forward_error_sd",
    "cv_error",
    "test_error",
    "test_error_sd",
    "train_error",
)
_SWEEP_FIELDS = (
    *("sweep_id", "status", "name", "kind", "experiment", "data_name", "target", "task", "blind", "planned_runs"),
    *("study", "rerun_of", "rerun_kind", "all_rows_of", "error"),
)
WIDTH = 80
QUIET = 'style="opacity:.7"'


@dataclass(eq=False, repr=False)
class SweepResult:
    """In a comparison, `runs` may come from several sweeps, and `sweep` is the one that the others are set against."""

    sweep: Sweep
    runs: list[Run]
    store: Store
    tolerance: float | None = None
    cost_ratio: float | None = None
    compared: Sequence[str] = ()  # the IDs of the runs that the user named one by one
    by_subgroup: Sequence[Subgroups] = ()  # for each leading run, if a column was named

    @property
    def sweep_id(self) -> str:
        return self.sweep.sweep_id

    @property
    def sweeps(self) -> list[Sweep]:
        return list({run.sweep.sweep_id: run.sweep for run in self.runs}.values()) or [self.sweep]

    @property
    def identical(self) -> bool | None:
        """Whether a plain rerun gave its original's numbers, timings aside. None for any other sweep."""
        return self.sweep.identical

    @property
    def differences(self) -> tuple[str, ...]:
        return self.sweep.differences

    @cached_property
    def conclusions(self) -> Conclusions:
        runs = side_by_side(self.runs)
        return conclude(runs, tolerance=self.tolerance, costs=self.cost_ratio, picked=self.compared)

    @property
    def recommended(self) -> Run | None:
        """The run to use, chosen without the test rows."""
        return next((run for run in self.runs if run.run_id == self.conclusions.recommended_run_id), None)

    @cached_property
    def answers(self) -> list[Answer]:
        """The conclusions in words, after what a rerun found out about its original."""
        about_rerun = [] if self._is_comparison else lineage.answers(self.store, self.sweep, self.conclusions.lead_run)
        return [*self.conclusions.details, *about_rerun]

    @property
    def answers_around_table(self) -> tuple[list[Answer], list[Answer]]:
        """What changed and how good the model is stand above the table of runs, and the other answers below it."""
        first = [answer for answer in self.answers if answer.topic in ("changes", "quality")]
        return first, self.answers[len(first) :]

    @property
    def notices(self) -> list[Notice]:
        """Damage in the store, then what to be wary of in the data."""
        damage = self.conclusions.damage if self.runs else self.sweep.damage.values()
        faults = dict.fromkeys([*damage, *(self.differences if self.identical is None else ())])
        return [*(Notice(kind="damage", message=fault) for fault in faults), *data_notices(self.sweeps)]

    @property
    def footings(self) -> list[Notice]:
        """What the errors are errors on, for each different way in which the sweeps held rows out."""
        return footings(self.sweeps)

    @property
    def differences_in_words(self) -> list[str]:
        """In a comparison, a line for each sweep: its label, and how it stands in all that differs."""
        contrast = self.conclusions.contrast
        return [
            f"{entry.run.sweep.sweep_id[:8]} is “{entry.side.label}”."
            + "".join(f" {respect}: {text}." for respect, text in entry.side.traits)
            for entry in (contrast.entries if contrast else ())
        ]

    @property
    def study_summary(self) -> Sequence[str]:
        return self.sweep.summary if self.sweep.kind != "sweep" else ()

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each run: its settings, its errors, and how many trees are enough."""
        return pd.DataFrame(self._rows())

    @property
    def subgroups(self) -> pd.DataFrame:
        """A row for each leading run and each subgroup of the column `by`."""
        if not self.by_subgroup:
            raise ForestlabError("Name the column whose subgroups you want, with --by COL.")
        return as_frame(self.by_subgroup)

    def table(self, name: str) -> pd.DataFrame:
        """The runs' tables of this name, one below the other, or else that of the sweep or its job."""
        if name == "subgroups":
            return self.subgroups
        if name in KEYS and self.runs:
            if (table := self.conclusions.effects.table(name)) is None:
                raise ForestlabError(
                    " ".join([f"There is no table {name!r}: {UNMEASURED}.", *self.conclusions.damage[:1]])
                )
            return table
        if frames := [run.table(name) for run in self.runs if name in run.tables]:
            return pd.concat(frames, ignore_index=True)
        owners = {table: one for one in [self.sweep, *self.sweep.jobs] for table in one.tables}
        if name in owners:
            return owners[name].table(name)
        known = sorted({*owners, *(table for run in self.runs for table in run.tables)})
        others = f"The tables are {', '.join(known)}." if known else "No run has finished."
        raise ForestlabError(f"There is no table {name!r} here. {others}")

    def plot(self, name: str, **options: Any) -> Figure:
        """The chart that leads the dashboard's page of this name, as a Plotly figure."""
        from forestlab.charts import plot

        if name == "subgroups":
            options["by"] = partial(self._subgroups_of, options.get("by"), options.pop("data", None))
        if name in ("reasons", "waterfall"):
            options["explain"] = self._reasons_of
        return plot(self.conclusions, name, **options)

    def _reasons_of(self, run: Run, **options: Any) -> Reasons:
        from forestlab.models.reasons import reasons  # the one import from a higher layer; see pyproject.toml

        return reasons(run.run_id, store=self.store, **options)

    def _subgroups_of(self, by: str | None, data: Files, run: Run) -> Subgroups:
        if by is None and not self.by_subgroup:
            raise ForestlabError('Name the column whose subgroups to draw, as in plot("subgroups", by="region").')
        known = (each for each in self.by_subgroup if by is None and each.run.run_id == run.run_id)
        return next(known, None) or subgroups(self.store, run, by or self.by_subgroup[0].column, as_files(data))

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        each = [_about(sweep) for sweep in self.sweeps] if self.sweeps[1:] else []
        about = _shared(each) | {"sweep_id": self.sweep_id, "sweeps": each} if each else _about(self.sweep)
        document = about | {
            "runs": self._rows(),
            "conclusions": self.conclusions.to_json(),
            "notices": [notice.model_dump(mode="json") for notice in self.notices],
        }
        if self.by_subgroup:
            document["subgroups"] = [each.to_json() for each in self.by_subgroup]
        if not self._is_comparison:
            document |= lineage.to_json(self.store, self.sweep, self.conclusions.lead_run)
        return document

    def with_sweep(self, sweep: Sweep) -> SweepResult:
        """The same result once its sweep's record has moved on, keeping the conclusions already drawn."""
        later = copy.copy(self)
        later.sweep, later.runs = sweep, [replace(run, sweep=sweep) for run in self.runs]
        vars(later).pop("answers", None)
        return later

    @property
    def _is_comparison(self) -> bool:
        return bool(self.compared) or len(self.sweeps) > 1

    def _rows(self) -> list[dict[str, Any]]:
        found = self.conclusions
        recommended = {side.recommended_run_id for side in found.sides.values()}
        labels = {run.run_id: {"label": run.name} for run in found.runs if run.side}
        return [
            run_fields(run)
            | {"enough_trees": self.conclusions.trees[run.run_id].enough}
            | {"recommended": run.run_id in recommended, "sweep_id": run.sweep.sweep_id}
            | labels.get(run.run_id, {})
            for run in self.runs
        ]

    def __repr__(self) -> str:
        lines = [f"{sweep.sweep_id[:8]} {title(sweep)} ({sweep.status})" for sweep in self.sweeps]
        lines += [textwrap.fill(line, WIDTH) for line in self.differences_in_words]
        lines += [textwrap.fill(str(each), WIDTH) for each in self.footings]
        lines += [textwrap.fill(f"! {notice}", WIDTH, subsequent_indent="  ") for notice in self.notices]
        above, below = self.answers_around_table
        lines += map(self._plain_answer, above)
        if self.runs:
            header, rows, footnote = cells(self.runs, self.conclusions)
            lines += ["", *aligned(header, rows), footnote]
        lines += map(self._plain_answer, below)
        for found in self.by_subgroup:
            lines += ["", textwrap.fill(f"{found.question} {found.sentence}", WIDTH), *aligned(*table_cells(found))]
        return "\n".join([*lines, *(textwrap.fill(line, WIDTH) for line in self.study_summary)])

    def _repr_html_(self) -> str:
        """Colours are left to the notebook's theme."""
        parts = [
            f"<p><b>{escape(title(sweep))}</b> <span {QUIET}>{sweep.sweep_id[:8]} · {sweep.status}</span></p>"
            for sweep in self.sweeps
        ]
        parts += [f"<p>{escape(str(each))}</p>" for each in (*self.differences_in_words, *self.footings)]
        parts += [
            f'<p style="border-left:3px solid #d9a400;padding-left:.6em">{escape(str(notice))}</p>'
            for notice in self.notices
        ]
        above, below = self.answers_around_table
        parts += map(self._html_answer, above)
        if self.runs:
            header, rows, footnote = cells(self.runs, self.conclusions)
            parts.append(html_table(header, rows))
            parts.append(f"<p {QUIET}><small>{footnote}</small></p>")
        parts += map(self._html_answer, below)
        for found in self.by_subgroup:
            parts += [
                f"<p><b>{escape(found.question)}</b><br>{escape(found.sentence)}</p>",
                html_table(*table_cells(found)),
            ]
            parts.append(f"<p {QUIET}><small>{escape(' '.join(found.notes))}</small></p>")
        parts += [f"<p>{escape(sentence)}</p>" for sentence in self.study_summary]
        # The classes keep MathJax from reading dollar signs in column names as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:48em">{"".join(parts)}</div>'

    def _in_python(self, answer: Answer) -> str:
        if not answer.use:
            return answer.sentence
        where = "" if self.store.is_default else f", store={self.store.location!r}"
        return f'{answer.sentence} To use it: fl.predict("{answer.use[:8]}", rows{where}).'

    def _plain_answer(self, answer: Answer) -> str:
        text = f"{answer.question} {self._in_python(answer)}"
        return "\n" + textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)

    def _html_answer(self, answer: Answer) -> str:
        said = escape(self._in_python(answer)).replace("\n", "<br>")
        notes = "".join(f"<li>{escape(note)}</li>" for note in answer.notes)
        more = f"<details {QUIET}><summary>Notes</summary><ul>{notes}</ul></details>" if notes else ""
        return f'<div style="margin:1em 0"><b>{escape(answer.question)}</b><br>{said}{more}</div>'


def sweep_fields(sweep: Sweep) -> dict[str, Any]:
    fields = {name: getattr(sweep, name) for name in _SWEEP_FIELDS} | {"started": sweep.started.isoformat()}
    return fields | ({"damage": list(sweep.damage.values())} if sweep.damage else {})


def _about(sweep: Sweep) -> dict[str, Any]:
    found = sweep_fields(sweep)
    if sweep.kind == "sweep":
        said = {"tested_on": sweep.details.tested_on, "sentence": footing(sweep).message}
        found["validation"] = sweep.profile.validation.model_dump(mode="json") | said
    else:
        found |= {"metrics": dict(sweep.metrics), "tables": list(sweep.tables), "summary": list(sweep.summary)}
    if sweep.needed:
        found["needed_job_id"] = sweep.needed.sweep_id
    if sweep.identical is not None:
        found |= {"identical": sweep.identical, "differences": list(sweep.differences)}
    return found


def _shared(values: Sequence[Any]) -> Any:
    """What holds for them all, field by field. None where they differ."""
    if all(isinstance(one, dict) for one in values):
        return {
            name: _shared([one[name] for one in values]) for name in values[0] if all(name in one for one in values)
        }
    return values[0] if all(one == values[0] for one in values) else None


def run_fields(run: Run) -> dict[str, Any]:
    errors = {name: run.metrics.get(name) for name in ERRORS}
    return {
        "run_id": run.run_id,
        "name": run.name,
        **asdict(run.settings),
        "model": run.kind.name,
        "repeats": run.repeats,
        "stopped_early": run.stopped_early,
        **errors,
    }


def runs_by_sweep(store: Store, sweeps: Sequence[Sweep]) -> dict[str, list[Run]]:
    grouped: dict[str, list[Run]] = {sweep.sweep_id: [] for sweep in sweeps}
    for run in store.runs(list(grouped)):
        grouped[run.sweep.sweep_id].append(run)
    return grouped


def catalogue(store: Store, sweeps: Sequence[Sweep]) -> pd.DataFrame:
    grouped = runs_by_sweep(store, sweeps)
    rows = [
        {"sweep_id": sweep.sweep_id, "sweep": sweep.name, "status": sweep.status, "started": sweep.started, **fields}
        for sweep in sweeps
        for fields in [run_fields(run) for run in grouped[sweep.sweep_id]] or [{}]
    ]
    return pd.DataFrame(rows, columns=None if rows else ["sweep_id", "sweep", "status", "started", "run_id"])


def title(sweep: Sweep) -> str:
    about = f"study {sweep.study}" if sweep.kind == "study" else f"{sweep.task} of {sweep.target}"
    return " · ".join([sweep.name, about, *(["blind"] if sweep.blind else [])])


def footings(sweeps: Iterable[Sweep]) -> list[Notice]:
    return list(
        {
            each.message: each for each in (footing(sweep, brief=True) for sweep in sweeps if sweep.kind == "sweep")
        }.values()
    )


def data_notices(sweeps: Iterable[Sweep]) -> list[Notice]:
    """The notices that bear on any of these sweeps, each once."""
    own = (sweep for sweep in sweeps if sweep.kind == "sweep")
    found = ([*_about_data(sweep.details), *_coded_levels(sweep)] for sweep in own)
    return list({notice.message: notice for notices in found for notice in notices}.values())


def _about_data(details: SweepDetails) -> list[Notice]:
    return details.report.notices_for(details.features, weighted="balanced" in (details.spec.get("class_weight") or ()))


def _coded_levels(sweep: Sweep) -> list[Notice]:
    """What scikit-learn's trees make of the text columns that ours would split on sets."""
    options = sweep_options(sweep.details.spec, sweep.format)
    if "sklearn" not in (options.get("engine"), options.get("tree_engine")):
        return []
    unordered = sweep.profile.unordered(options.get("ordinal", ())).intersection(sweep.details.features)
    names = tuple(each.name for each in sweep.profile.features if each.name in unordered and len(each.levels) > 2)
    message = (
        f"scikit-learn's trees take the levels of {wording.listed(names, 4)} as numbers in alphabetical order, which "
        "can hide most of what they tell. The native engine splits on sets of levels."
    )
    remedy = Remedy(option="engine", values=("native",))
    return [Notice(kind="coded_levels", message=message, columns=names, remedy=remedy)] if names else []
