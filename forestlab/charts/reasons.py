"""Charts of SHAP values: a waterfall for one row, and a swarm for many."""

import numpy as np
import pandas as pd

from forestlab import wording
from forestlab.arrays import Floats
from forestlab.charts import marks
from forestlab.charts.marks import Unit
from forestlab.charts.scope import Chart
from forestlab.charts.theme import CATEGORY_COLOURS, MUTED, Swatch, Trace, figure, label, translucent
from forestlab.conclusions.reasons import Reasons
from forestlab.data.typed import cell_texts
from forestlab.wording import MISSING

DOWN, UP = CATEGORY_COLOURS[0], CATEGORY_COLOURS[5]
BETWEEN = "#a98fb5"
USUAL_TOP = 10
NAME_ROOM = 24
SWARM_BINS = 90


def _unit(found: Reasons, title: str) -> Unit:
    return Unit(wording.capital(title.removeprefix("the ")), percent=found.labels is not None)


def waterfall_chart(found: Reasons, title: str, top: int = USUAL_TOP) -> Chart:
    """Of the first row."""
    values, leading = found.shap.values[0], found.leading(0)
    shown = leading if len(leading) <= top + 1 else leading[:top]
    names, steps = [found.fact(0, feature) for feature in shown], values[shown]
    if rest := len(leading) - len(shown):
        names, steps = [*names, f"{rest:,} other features"], np.append(steps, values[leading[top:]].sum())
    levels = found.shap.base[0] + np.append(0, steps.cumsum())
    texts, last = [found.signed(step) for step in steps], len(steps) + 1
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": steps,
        "y": np.arange(1, last),
        "base": levels[:-1],
        "width": 0.64,
        "marker": {"color": [DOWN if step < 0 else UP for step in steps]},
        "hovertext": [f"{label(name, 80)}<br><b>{text}</b>" for name, text in zip(names, texts, strict=True)],
        "hoverinfo": "text",
    }
    links: Trace = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "line": {"color": marks.FAINT, "width": 1}}
    links |= {"x": [x for level in levels for x in (level, level, None)]}
    links |= {"y": [y for place in range(last) for y in (place, place + 1, None)]}
    ends = marks.dots(levels[[0, -1]], [0, last], color=MUTED, symbol="diamond", size=10)
    # Every figure stands to the right of its mark, so that none runs into the names.
    figures = [found.level(levels[0]), *texts, f"<b>{found.level(levels[-1])}</b>"]
    places = [levels[0], *np.maximum(levels[:-1], levels[1:]), levels[-1]]
    words = marks.dots(places, range(last + 1), opacity=0, size=10)
    words |= {"mode": "markers+text", "text": figures, "textposition": "middle right", "textfont": {"size": 11}}
    short = [found.fact(0, feature, NAME_ROOM) for feature in shown]
    span = np.ptp(levels) or abs(levels[0]) or 1
    drawn = figure(
        [links, bars, ends, words],
        height=marks.rows_height(last + 1, 28),
        xaxis=_unit(found, found.subject()).axis(range=[levels.min() - 0.05 * span, levels.max() + 0.08 * span]),
        yaxis=marks.row_axis(["Average", *short, *names[len(short) :], "This row"], NAME_ROOM),
        margin={"t": 4, "r": 48},
    )

    def data() -> pd.DataFrame:
        cells = [cell_texts(column, found.X[:1, f])[0] for f, column in enumerate(found.features)]
        named = {"feature": [column.name for column in found.features], "value": cells}
        return pd.DataFrame(named | {"shap": values, "base": levels[0]})

    return Chart("waterfall", title, drawn, data, caption=found.basis, lead=found.sentence())


def swarm_chart(found: Reasons, top: int = USUAL_TOP) -> Chart:
    shown = found.leading()[:top]
    values = found.shap.values[:, shown]
    width = (np.ptp(values) if values.size else 1) / SWARM_BINS
    traces = [trace for place, feature in enumerate(shown) for trace in _swarm(found, feature, place, width)]
    columns = [found.features[feature] for feature in shown]
    drawn = figure(
        traces,
        height=marks.rows_height(len(shown), 36),
        xaxis=_unit(found, f"change in {found.subject()}").axis(),
        yaxis=marks.row_axis([column.name for column in columns], 22, showgrid=True),
        shapes=[marks.rule(x=0)],
        margin={"t": 4},
    )
    pairs = [f"“{column.levels[1]}” in {column.name}" for column in columns if len(column.levels) == 2]
    caption = f"{found.basis} Each dot is one row's SHAP value. Blue is a low value of the feature, orange a high one"
    caption += f" or {wording.listing(pairs, word='or')}" if pairs else ""
    legend = [Swatch("Low", DOWN), Swatch("Middle", BETWEEN), Swatch("High", UP), Swatch("Missing, or text", MUTED)]

    def data() -> pd.DataFrame:
        cells = {column.name: cell_texts(column, found.X[:, f]) for f, column in enumerate(found.features)}
        return pd.concat([pd.DataFrame(cells), found.table], axis=1)

    title = "The reasons over many rows"
    return Chart("reasons", title, drawn, data, caption=caption + ".", lead=found.summary(), legend=legend)


def _swarm(found: Reasons, feature: int, place: int, width: float) -> list[Trace]:
    column, codes, values = found.features[feature], found.X[:, feature], found.shap.values[:, feature]
    heights = place + _offsets(values, width)
    hover = [
        f"{label(column.name, 40)} = {label(cell or MISSING, 40)}<br><b>{found.signed(value)}</b>"
        for cell, value in zip(cell_texts(column, codes), values, strict=True)
    ]
    ranks = pd.Series(codes).rank().to_numpy()
    is_grey = np.isnan(codes) | (len(column.levels) > 2 and not column.ordered)
    scale = {"colorscale": [[0, DOWN], [0.5, BETWEEN], [1, UP]], "color": marks.compact(ranks[~is_grey])}
    return [
        marks.dots(values[own], heights[own].round(3), np.array(hover)[own].tolist(), size=5, **colour)
        for own, colour in ((is_grey, {"color": translucent(MUTED, 0.7)}), (~is_grey, scale | {"opacity": 0.85}))
        if own.any()
    ]


def _offsets(values: Floats, width: float) -> Floats:
    """Dots of like value step out to either side in turn, so that the swarm is thick where rows are many."""
    turn = pd.Series(values).groupby(np.floor(values / width)).cumcount().to_numpy()
    steps = np.ceil(turn / 2) * np.where(turn % 2, 1, -1)
    return 0.4 * steps / max(np.abs(steps).max(), 5)
