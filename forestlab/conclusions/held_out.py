"""A run's held-out predictions and their losses, and a cache for what is worked out from them."""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab import wording
from forestlab.arrays import Floats, Units
from forestlab.conclusions.stats import mean_variance
from forestlab.errors import MissingArtifactError
from forestlab.measure.scores import score
from forestlab.periods import blocks
from forestlab.records import Run, Sweep
from forestlab.units import likeness, typical_size
from forestlab.weights import Weights, at, relative

# Training rows are held out by a bag, by a later period or by a fold. Choices are made on those, never on "test".
# "all" is the test rows with the training rows that folds or later periods held out, for a small table's verdict.
Part = Literal["oob", "forward", "cv", "test", "all"]
P = ParamSpec("P")
T = TypeVar("T")
DRAWN_ON = (
    "predictions",
    "curves",
    "importances",
    "correlations",
    "folds",
    "needs",
    "selection_curve",
    "selection_order",
    "effects",
    "interactions",
)
# Kept for as long as the owner lives, like whatever was concluded without these tables.
_lost: WeakKeyDictionary[Run | Sweep, dict[str, str]] = WeakKeyDictionary()
_tried: WeakKeyDictionary[Run | Sweep, set[str]] = WeakKeyDictionary()
# "squared" is the Brier score for classes, and the same as "error" in regression. "baseline" is the error of
# always guessing the commonest training class or the training mean. The last two are those of `data.forecasts`.
Loss = Literal["error", "squared", "absolute", "baseline", "last_known", "previous"]


def per_run(reduce: Callable[Concatenate[Run, P], T]) -> Callable[Concatenate[Run, P], T]:
    """Remember a result while its run lives. The result must not refer to the run, or neither is ever freed."""
    cache: WeakKeyDictionary[Run, dict[Hashable, T]] = WeakKeyDictionary()

    @wraps(reduce)
    def cached(run: Run, /, *args: P.args, **kwargs: P.kwargs) -> T:
        results, key = cache.setdefault(run, {}), (args, *kwargs.items())
        if key not in results:
            results[key] = reduce(run, *args, **kwargs)
        return results[key]

    return cached


def held_out_part(run: Run) -> Part:
    """The part that holds a run's predictions for training rows that it did not see."""
    return "forward" if "forward_error" in run.metrics else "cv" if "cv_error" in run.metrics else "oob"


def read(owner: Run | Sweep, name: str) -> pd.DataFrame | None:
    """A table, or None if it is empty or lost. One lost file must not cost the other answers, so `damage` names it."""
    try:
        frame = owner.table(name)
    except MissingArtifactError as error:
        frame = None
        if name in owner.tables:
            _lost.setdefault(owner, {})[name] = str(error)
    _tried.setdefault(owner, set()).add(name)
    return frame if frame is not None and len(frame) else None


def damage(runs: Sequence[Run], names: Collection[str] = DRAWN_ON) -> list[str]:
    """A sentence for each of these tables that is lost or damaged, and for all that their sweeps could not read."""
    sweeps = list(dict.fromkeys(run.sweep for run in runs))
    owners: list[Run | Sweep] = [*runs, *sweeps, *(job for sweep in sweeps for job in sweep.jobs)]
    found = [sentence for sweep in sweeps for sentence in sweep.damage.values()]
    for owner in owners:
        for name in set(names).intersection(owner.tables) - _tried.get(owner, set()):
            read(owner, name)
        found += [_lost[owner][name] for name in names if name in _lost.get(owner, ())]
    return found


def floats(frame: pd.DataFrame, column: str) -> Floats:
    return frame[column].to_numpy(dtype=float, na_value=np.nan)


def codes(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """A text column as positions in a list of its values."""
    positions, values = pd.factorize(column)
    return positions, values.tolist()


@dataclass(frozen=True, eq=False)
class Predictions:
    """One part of a run's predictions, with every repeat. Columns are read when asked for."""

    frame: pd.DataFrame
    chosen: NDArray[np.intp]
    classes: tuple[str, ...]

    def column(self, name: str) -> NDArray[Any]:
        return self.frame[name].to_numpy()[self.chosen]

    def outcome(self, name: str) -> NDArray[Any]:
        """Positions in `classes`, or values in regression."""
        if not self.classes:
            return self.column(name)
        labels = pd.Categorical(self.frame[name])
        position = {label: k for k, label in enumerate(self.classes)}
        return np.array([position[label] for label in labels.categories.tolist()])[labels.codes[self.chosen]]

    @property
    def repeats(self) -> int:
        return int(np.count_nonzero(np.bincount(self.column("repeat"))))

    def units(self) -> Units | None:
        """Each row's group or block of time, unless the rows are independent."""
        if "time" in self.frame:
            return blocks(self.column("time"))
        return np.unique(self.column("group"), return_inverse=True)[1] if "group" in self.frame else None

    @cached_property
    def weights(self) -> Weights:
        """In a unit that the run's other parts share."""
        return at(relative(self.frame.get("weight")), self.chosen)

    def probability(self, label: str) -> Floats:
        return self.column(f"p_{label}").astype(float, copy=False)

    def probabilities(self) -> Iterator[Floats]:
        return map(self.probability, self.classes)


def predictions(run: Run, part: Part) -> Predictions | None:
    frame = _every_row(run) if part == "all" else read(run, "predictions") if f"{part}_error" in run.metrics else None
    if frame is None:
        return None
    chosen = np.arange(len(frame)) if part == "all" else np.flatnonzero(np.asarray(frame["part"].array == part))
    return Predictions(frame, chosen, run.sweep.profile.classes) if chosen.size else None


def first_repeat(run: Run, part: Part) -> Predictions | None:
    """The predictions of the model that `predict` and `export` grow."""
    scored = predictions(run, part)
    if scored is None:
        return None
    repeat = scored.column("repeat")
    return replace(scored, chosen=scored.chosen[repeat == repeat[0]])


@per_run
def _every_row(run: Run) -> pd.DataFrame | None:
    """The rows of the sweep's folds, and those of the test in as many repeats."""
    folds = read(run.sweep, "folds") if "folds" in run.sweep.tables else None
    folds = None if folds is None else folds[folds["position"] == run.position]
    if folds is None or folds.empty:
        return None
    folds = folds.drop(columns="position")
    if "test_error" not in run.metrics:
        return folds
    if (own := read(run, "predictions")) is None:
        return None
    test = own[(own["part"] == "test") & (own["repeat"] <= folds["repeat"].max())]
    return pd.concat([folds, test], ignore_index=True)


@per_run
def scores(run: Run, part: Part) -> dict[str, float]:
    """By metric, its mean over repeats, and `_sd` beside it. Empty where the part was not scored."""
    if part != "all":
        prefix = f"{part}_"
        return {name.removeprefix(prefix): value for name, value in run.metrics.items() if name.startswith(prefix)}
    scored = predictions(run, part)
    if scored is None:
        return {}
    truth, repeat, label = scored.outcome("truth"), scored.column("repeat"), run.sweep.details.positive
    output = np.column_stack(list(scored.probabilities()) or [scored.column("prediction")])
    positive = None if label is None else scored.classes.index(label)
    repeats = (repeat == r for r in np.unique(repeat))
    each = pd.DataFrame(
        score(truth[own], output[own], positive=positive, weights=at(scored.weights, own)) for own in repeats
    )
    return {str(name): value for name, value in pd.concat([each.mean(), each.std().add_suffix("_sd")]).dropna().items()}


def judged_part(*runs: Run) -> Part:
    """The rows to judge these runs on: every row where folds held them all out, else the test rows, else the rest."""
    shared: tuple[Part, ...] = ("all", "test")
    return next((part for part in shared if all("error" in scores(run, part) for run in runs)), held_out_part(runs[0]))


def telling_part(run: Run) -> Part:
    """The rows that say how good one run is. Along time the latest are the best guide, and no guess has seen them."""
    along_time = run.sweep.profile.validation.kind == "time"
    return "test" if along_time and "error" in scores(run, "test") else judged_part(run)


@dataclass(frozen=True, eq=False)
class Losses:
    """`by_row` is averaged over repeats and follows `rows`; `by_repeat` is averaged over rows."""

    rows: NDArray[np.intp]
    by_row: Floats
    by_repeat: Floats
    n: float  # rows scored in one repeat
    units: Units | None = None  # beside `rows`
    weights: Weights = None  # likewise

    @property
    def mean(self) -> float:
        return float(self.by_repeat.mean())


def _means(groups: NDArray[np.intp], values: Floats, weights: Weights = None) -> tuple[NDArray[np.intp], Floats]:
    sizes = np.bincount(groups, weights)
    present = np.flatnonzero(sizes)
    return present, np.bincount(groups, values if weights is None else values * weights)[present] / sizes[present]


def _each_loss(run: Run, scored: Predictions, loss: Loss) -> Floats | None:
    truth, classes = scored.outcome("truth"), scored.classes
    if classes and loss == "squared":
        total = np.zeros(truth.size)
        for k, probability in enumerate(scored.probabilities()):
            total += np.square(probability - (truth == k))
        return total / 2 if len(classes) == 2 else total  # two classes make the same error twice
    guess: NDArray | float | None
    if loss == "baseline":
        details = run.sweep.details
        guess = classes.index(details.train_majority) if details.train_majority in classes else details.train_mean
    else:
        column = loss if loss in ("last_known", "previous") else "prediction"
        guess = scored.outcome(column) if column in scored.frame else None
    if guess is None:
        return None
    if classes:
        return (truth != guess).astype(float)
    return np.abs(truth - guess) if loss == "absolute" else np.square(truth - guess)


@per_run
def losses(run: Run, part: Part, loss: Loss) -> Losses | None:
    scored = predictions(run, part)
    each = None if scored is None else _each_loss(run, scored, loss)
    if scored is None or each is None:
        return None
    _, by_repeat = _means(scored.column("repeat"), each, scored.weights)
    row, units, weights = scored.column("row"), scored.units(), scored.weights
    if units is not None or weights is not None:
        first = np.unique(row, return_index=True)[1]
        units, weights = None if units is None else units[first], at(weights, first)
    return Losses(*_means(row, each), by_repeat, each.size / by_repeat.size, units, weights)


def scored_parts(run: Run, part: Part | None = None) -> list[Part]:
    """`part`, or else all that hold rows which the run did not train on. A blind run has no test part."""
    parts: list[Part] = [part] if part else [held_out_part(run), "test"]
    return [each for each in parts if losses(run, each, "error")]


def rows_text(parts: Sequence[Part], rows: int) -> str:
    return f"{rows:,} {wording.listing(wording.PART_NAMES[part] for part in parts)} rows"


@per_run
def losses_at(run: Run, part: Part, loss: Loss, trees: int) -> Losses | None:
    """With the mean that its first `trees` had, to set it against a smaller ensemble. The rows vary as they do now."""
    found, column = losses(run, part, loss), f"{part}_{'error' if loss == 'error' else 'loss'}"
    curves = read(run, "curves") if found and run.settings.trees > trees else None
    if found is None or curves is None or column not in curves:
        return found
    then = floats(curves[curves["trees"] == trees], column)
    return replace(found, by_row=found.by_row + then.mean() - found.mean, by_repeat=then)


@per_run
def worth(run: Run, part: Part, loss: Loss = "error") -> tuple[float, float]:
    """What a row of this part is worth in independent rows, from 0 to 1, and the degrees of freedom behind that.

    That is beside rows with the same weights, whose unevenness lowers only the degrees of freedom here.
    A training row both trains models and scores them, so its luck counts twice. A few test groups can all go well by
    luck, and then show no likeness within a group, so the training rows, which hold more groups, set a floor.
    """
    found, alone = losses(run, part, loss), 1.0 if part == "test" else 0.5
    if found is None or (found.units is None and found.weights is None) or found.by_row.size < 2:
        return alone, found.n - 1 if found else math.inf
    variance, df = mean_variance(found.by_row, found.units, found.weights)
    if found.units is None:
        return alone, df * found.n / found.by_row.size
    independent = mean_variance(found.by_row, None, found.weights)[0]
    wider = found if part == "all" else losses(run, held_out_part(run), loss)
    alike = 1.0 if wider is None or wider.units is None else likeness(wider.by_row, wider.units)
    foreseen = 1 + (typical_size(found.units, found.weights) - 1) * alike
    return alone / max(foreseen, variance / independent if independent else 1), df
