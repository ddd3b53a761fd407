"""What the model loses without each feature, groups permuted together, and the error against the features kept."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.charts import marks
from forestlab.charts.marks import Series, Unit
from forestlab.charts.rankings import importance_unit
from forestlab.charts.scope import Chart, Scope
from forestlab.charts.theme import ACCENT, MUTED, Figure, Swatch, axis, figure, label
from forestlab.conclusions.features import half_width
from forestlab.conclusions.held_out import floats
from forestlab.conclusions.needs import Need, Needs, Selection

SHARED = "#e08a00"
FINDINGS = {
    "needed": Swatch("Needed", ACCENT),
    "one of them": Swatch("One of them is needed", SHARED, "diamond"),
    "replaceable": Swatch("Its group stands in", SHARED, "ring"),
    "not shown": Swatch("Not shown to be needed", MUTED, "ring"),
}
SMALLEST = Swatch("Smallest set as good as all", ACCENT, "target")
SYMBOLS = {"point": "circle", "ring": "circle-open", "diamond": "diamond"}


def _loss_name(scope: Scope, needs: Needs) -> str:
    return needs.measure + (f" ({scope.target})" if scope.task == "regression" else "")


def _intervals(
    tested: Sequence[Need], figures: Sequence[Sequence[float]], looks: Sequence[Swatch], unit: Unit
) -> Figure:
    """A row for each of `tested`, whose `figures` are a value and its limits."""
    traces = []
    for row, (need, (value, lower, upper), look) in enumerate(zip(tested, figures, looks, strict=True)):
        names = "<br>".join(label(name, 60) for name in need.features[: wording.NAMES_SHOWN])
        hover = f"<b>{names}</b><br>{unit.interval_text(value, lower, upper)}"
        dot = marks.dots([value], [row], [hover], color=look.colour, symbol=SYMBOLS[look.shape])
        spread = marks.whiskers([value], [lower], [upper], look.colour)
        traces.append(dot | {"error_x": spread, "legendgroup": look.text, "name": look.text})
    return figure(
        traces,
        height=marks.rows_height(len(tested)),
        xaxis=unit.axis(showgrid=True, nticks=5, tickangle=0, rangemode="tozero"),
        yaxis=marks.row_axis([need.label for need in tested], 30),
        shapes=[marks.rule(x=0)],
        hovermode="y",
        showlegend=len(set(looks)) > 1,
        margin={"t": 4},
    )


def needs_table(scope: Scope, needs: Needs) -> pd.DataFrame:
    """For a download: each refit's rise, in the unit that is drawn."""
    table = needs.table[["features", "kind", "finding", "rise", "lower", "upper", "p"]].copy()
    table[["rise", "lower", "upper"]] = list(map(needs.shown_rise, needs.tested))
    return table.assign(unit=f"Rise in {_loss_name(scope, needs)}")


def needs_chart(scope: Scope, needs: Needs) -> Chart:
    figures = list(map(needs.shown_rise, needs.tested))
    looks = [FINDINGS[need.finding] for need in needs.tested]
    drawn = _intervals(needs.tested, figures, looks, Unit(f"Rise in {_loss_name(scope, needs)}"))
    caption = (
        "Each row is a refit without that feature or group. Whiskers are 95% intervals for the luck of the rows. "
        "“Needed” asks for more, as several are tested."
    )
    legend = [look for look in FINDINGS.values() if look in looks and len(set(looks)) > 1]
    data = partial(needs_table, scope, needs)
    return Chart("needed", "The cost of leaving it out", drawn, data, caption=caption, legend=legend)


def groups_chart(scope: Scope, needs: Needs) -> Chart:
    groups = sorted(needs.groups, key=lambda need: -need.permutation)
    unit = importance_unit(scope, "permutation")
    figures = [(need.permutation, need.permutation_lower, need.permutation_upper) for need in groups]
    table = pd.DataFrame(unit.shown(np.array(figures)), columns=["value", "lower", "upper"])
    drawn = _intervals(groups, table.to_numpy().tolist(), [FINDINGS["needed"]] * len(groups), unit)
    caption = (
        "Correlated or one-hot columns, shuffled as one with no refit, on the scale of permutation importance. "
        "Whiskers are 95% intervals for the luck of the rows."
    )
    table.insert(0, "features", [", ".join(need.features) for need in groups])
    table["unit"] = unit.title
    return Chart("permuted-groups", "Groups permuted together", drawn, table.copy, caption=caption)


def selection_chart(scope: Scope, needs: Needs, found: Selection) -> Chart:
    guess, curve, unit = found.curve["loss"].iloc[0], found.curve.iloc[1:], Unit(_loss_name(scope, needs))
    sizes, loss = floats(curve, "features"), floats(curve, "loss")
    half = half_width(floats(curve, "se"), floats(curve, "df"))
    guess, loss, low, high = (
        wording.shown(one, scope.task) for one in (guess, loss, (loss - half).clip(0), loss + half)
    )
    hover = [
        f"<b>{wording.count(size, 'feature')}</b><br>{needs.measure} {unit.text(own)}"
        + (f"<br>Error rate {wording.percent(error)}" if scope.task == "classification" else "")
        for size, own, error in zip(sizes, loss, curve["error"], strict=True)
    ]
    chosen, named = sizes == found.size, {"name": SMALLEST.text, "legendgroup": SMALLEST.text}
    traces = [
        marks.band(sizes, low, high, ACCENT),
        marks.line(sizes, loss, Series("Cross-validated", ACCENT, curve)),
        marks.dots(sizes, loss, hover, color=ACCENT, size=6),
        marks.dots(sizes[chosen], loss[chosen], color=ACCENT, size=16, symbol="circle-open") | named,
    ]
    legend = [SMALLEST] if found.size else []
    near = guess < 1.25 * np.max(high)  # a guess that is far worse would flatten the curve
    drawn = figure(
        traces,
        height=marks.rows_height(max(10, len(needs.tested))),
        xaxis=axis("Features kept, log scale", type="log", tickvals=marks.log_ticks(1, sizes[-1])),
        yaxis=unit.axis(),
        shapes=[marks.rule(y=guess)] if near else [],
        margin={"t": 8},
    )
    legend += [Swatch("A guess with no feature", MUTED, "dot")] if near else []
    caption = (
        "The features are chosen afresh in each fold, so the choice does not flatter the curve. "
        "The band is the 95% interval for the luck of the rows."
    )
    table = found.table.drop(columns=["se", "df", *(["error"] if scope.task == "regression" else [])])
    table = table.assign(loss=[guess, *loss], low=[np.nan, *low], high=[np.nan, *high], unit=unit.title)
    return Chart("selection", "Error against features kept", drawn, table.copy, caption=caption, legend=legend)
