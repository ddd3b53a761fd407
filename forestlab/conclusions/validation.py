"""What are the errors errors on? And, along time, the truth beside the prediction."""

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.arrays import Rows
from forestlab.conclusions.classes import positive_class
from forestlab.conclusions.held_out import held_out_part, predictions, read
from forestlab.periods import FORWARD_CUTS, periods
from forestlab.profile import Notice, Remedy, Validation
from forestlab.records import Run, Sweep
from forestlab.weights import per_row

_IF_TIED = "If rows share a patient or a customer, or follow each other in time"


def grounds(sweep: Sweep) -> list[str]:
    """What a sweep's errors stand for, then why, and what another split would have claimed."""
    sentences = [
        f"Errors are measured on {sweep.details.tested_on}.",
        *weighting(sweep),
        sweep.profile.validation.reason,
    ]
    others = read(sweep, "validations") if "validations" in sweep.tables else None
    for other in [] if others is None else others.to_dict("records"):
        sentences.append(_claim(sweep, other["kind"], other["column"], other["test_error"]))
    return list(filter(None, sentences))


def weighting(sweep: Sweep) -> list[str]:
    """A sentence on its weights, if it has any."""
    found = sweep.profile.weighting if sweep.weight else None
    return [found.sentence(sweep.profile.rows)] if found else []


def caveat(sweep: Sweep) -> list[str]:
    """A sentence on what a plain split takes for granted, for a reader who cannot choose another."""
    validation = sweep.profile.validation
    plain = validation.kind == "rows" and not validation.copies
    return [f"{_IF_TIED}, errors on new ones may be larger."] if plain else []


def footing(sweep: Sweep, *, brief: bool = False) -> Notice:
    """The `grounds`, and how to choose another split. With `brief`, a plain split that was not asked for is a line."""
    validation, sentences = sweep.profile.validation, grounds(sweep)
    weighted = weighting(sweep)
    if brief and not sweep.split and not sweep.details.spec.get("independent") and not sentences[2 + len(weighted) :]:
        sentences = [*weighted, "Rows are taken as independent. If some belong together, say so."]
    elif caveat(sweep):
        sentences.append(f"{_IF_TIED}, name that column.")
    elif validation.chosen:
        sentences.append("If the rows are in fact independent, ask for that split.")
    columns = (validation.column,) if validation.column else ()
    return Notice(kind="validation", message=" ".join(sentences), columns=columns, remedy=_other(validation))


def _other(validation: Validation) -> Remedy | None:
    if validation.chosen:
        return Remedy(option="independent")
    return Remedy(option="group") if validation.kind == "rows" else None


def _claim(sweep: Sweep, kind: str, column: str, error: float) -> str:
    size = wording.error_text(error, sweep.task)
    figure = f"a test {wording.error_word(sweep.task)} of {size}"
    if (own := sweep.metrics.get("recommended_test_error")) is not None:
        figure += f", against {wording.error_text(own, sweep.task)} here"
    if kind == "rows":
        return f"A random split of the rows would have claimed {figure}."
    held_out = f"whole values of {column}" if kind == "groups" else f"the latest rows by {column}"
    return f"Holding out {held_out} gives {figure}."


def _forward_periods(sizes: pd.Series, n_train: int) -> Rows:
    """The period of each scored time, from its number of rows. The other training rows come before them all."""
    moment = np.repeat(np.arange(len(sizes) + 1), [n_train - sizes.sum(), *sizes])
    return periods(moment.astype(float), FORWARD_CUTS)[np.flatnonzero(np.diff(moment)) + 1]


def counted_units(sweep: Sweep) -> str:
    """What its tests and intervals count. Empty if that is rows."""
    validation = sweep.profile.validation
    units = {"groups": validation.noun or f"values of {validation.column}", "time": "blocks of time"}
    return units.get(validation.kind, "sets of copies" if validation.copies else "")


def counted(sweep: Sweep) -> str:
    """A sentence for a caption about intervals, where these count something other than rows."""
    return f" They count {units}, not rows." if (units := counted_units(sweep)) else ""


def along_time(run: Run) -> pd.DataFrame:
    """For each held-out time: `part`, `period`, `rows`, `truth`, `prediction` and `last_known`. Empty without a time.

    A period is predicted by one model. The last three are means over that time's rows and the repeats, and for
    classes shares of the positive class.
    """
    frames: list[pd.DataFrame] = []
    for part in (held_out_part(run), "test"):
        scored = predictions(run, part)
        if scored is None or "time" not in scored.frame:
            continue
        columns = {name: scored.outcome(name) for name in ("truth", "prediction", "last_known")}
        if scored.classes:
            label = positive_class(run)
            columns = {name: codes == scored.classes.index(label) for name, codes in columns.items()}
            columns["prediction"] = scored.probability(label)
        times = scored.column("time")
        each = pd.Series(per_row(scored.weights, len(times)))
        by_time = pd.DataFrame(columns, dtype=float).mul(each, axis=0).groupby(times)
        means = by_time.sum().div(each.groupby(times).sum(), axis=0)
        sizes = by_time.size() // run.repeats
        period = len(FORWARD_CUTS) + 1 if part == "test" else _forward_periods(sizes, run.sweep.details.n_train)
        frames.append(means.assign(part=part, period=period, rows=sizes))
    return pd.concat(frames).rename_axis("time").reset_index() if frames else pd.DataFrame()
