"""The one look of every chart: templates, colours, and the escaping of users' text."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from forestlab.conclusions.paired import group_by
from forestlab.kinds import KINDS
from forestlab.records import Run

# Figures are plain dicts that `go.Figure` and `dcc.Graph` both take. Validating one takes longer than drawing it.
Figure = dict[str, Any]
Trace = dict[str, Any]

# Every colour here has a middling luminance, so that one figure serves both themes.
ACCENT = KINDS["forest"].colour
MUTED = "#828c86"
M_SCALE = ("#4fc3a1", "#2fa4c9", ACCENT, "#5560d6", "#7f47cf")
# Okabe and Ito's palette, for classes and features.
CATEGORY_COLOURS = ("#0a7fc2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b5a800", "#8a6fd1")
SIDE_COLOURS = (ACCENT, "#e07b00", "#009e73", "#cc5fa0", "#8a6fd1", "#a89c00", "#2fb0c9", "#d4453a")
GREEN, VIOLET = CATEGORY_COLOURS[2], CATEGORY_COLOURS[7]  # no kind that a sweep fits has these
WARNING = CATEGORY_COLOURS[5]
DASHES = ("solid", "dash", "dot")
MOST_LEGEND_CLASSES = 30
FEW_ALIKE = 4
# Where colour tells the sweep, these tell the model: how much lighter it is, and its line.
KIND_LOOKS = {
    "bagging": (0.3, "dash"),
    "tree": (0.4, "dot"),
    "linear": (-0.25, "dot"),
    "boosting": (-0.25, "dash"),
}

FONT = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif'
CHARACTER_WIDTH = 6.2  # pixels, in a tick's label
CLEAR = "rgba(0,0,0,0)"


@dataclass(frozen=True)
class Swatch:
    """A name beside its colour, in a legend or a table's cell."""

    text: str
    colour: str
    shape: str = "point"  # point, ring, target, diamond, band, or a line: solid, dash or dot


def _template(*, text: str, soft: str, grid: str, line: str, paper: str, raised: str) -> dict[str, Any]:
    axis = {
        "automargin": True,
        "gridcolor": grid,
        "linecolor": line,
        "zerolinecolor": line,
        "zeroline": False,
        "showline": False,
        "ticks": "",
        "ticklabelstandoff": 5,
        "tickfont": {"color": soft, "size": 11},
        "title": {"font": {"color": soft, "size": 12}, "standoff": 10},
    }
    layout = {
        "font": {"family": FONT, "size": 12, "color": text},
        "paper_bgcolor": paper,
        "plot_bgcolor": CLEAR,
        "colorway": CATEGORY_COLOURS,
        # Wide enough for usual labels, because Plotly draws a chart again each time that it has to widen a margin.
        "margin": {"l": 76, "r": 16, "t": 20, "b": 54},
        "xaxis": axis | {"showline": True, "showgrid": False, "autotickangles": [0, -40, -90]},
        "yaxis": axis,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": raised, "bordercolor": line, "font": {"family": FONT, "color": text, "size": 12}},
        "legend": {"tracegroupgap": 0, "font": {"size": 11}, "bgcolor": CLEAR},
        "modebar": {"bgcolor": CLEAR, "color": soft, "activecolor": text},
        "annotationdefaults": {"showarrow": False, "font": {"size": 11, "color": soft}},
        "coloraxis": {"colorbar": {"outlinewidth": 0, "thickness": 10, "tickfont": {"color": soft, "size": 11}}},
    }
    return {"layout": layout, "data": {"heatmap": [{"textfont": {"color": text}}]}}


_LIGHT = {"text": "#1a211d", "soft": "#58635c", "grid": "#eceeeb", "line": "#c3cac3", "paper": "#ffffff"}
_DARK = {"text": "#e7ece8", "soft": "#a0ada5", "grid": "#262e29", "line": "#46524b", "paper": "#191e1b"}
TEMPLATES = {"light": _template(**_LIGHT, raised="#ffffff"), "dark": _template(**_DARK, raised="#232a26")}
# A picture is saved in light colours, so a dark figure says which stands for which.
TEMPLATES["dark"]["layout"]["meta"] = {"light": {_DARK[role]: colour for role, colour in _LIGHT.items()}}


def in_theme(plain: Figure, theme: str) -> Figure:
    """The figure with a template's values written into it, since Plotly redraws whenever it is handed a template."""
    traces, layout = TEMPLATES[theme]["data"], _over(TEMPLATES[theme]["layout"], plain["layout"])
    note = layout.pop("annotationdefaults")
    layout["annotations"] = [_over(note, each) for each in layout.get("annotations", ())]
    return {"data": [_over(traces.get(trace.get("type"), [{}])[0], trace) for trace in plain["data"]], "layout": layout}


def _over(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    nested = {
        name: _over(value, own[name]) for name, value in defaults.items() if isinstance(value, dict) and name in own
    }
    return defaults | own | nested


def label(text: object, limit: int | None = None) -> str:
    """Users' text as Plotly must get it, since it reads tags in labels and `%{...}` in templates.

    Text longer than `limit` loses its middle, because related names tend to differ at their ends.
    """
    plain = str(text)
    if limit is not None and len(plain) > limit:
        tail = (limit - 1) // 3
        plain = f"{plain[: limit - 1 - tail]}…{plain[len(plain) - tail :]}"
    return html.escape(plain, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def _channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def translucent(colour: str, alpha: float) -> str:
    red, green, blue = _channels(colour)
    return f"rgba({red},{green},{blue},{alpha})"


def _blend(colour: str, other: str, share: float) -> str:
    ends = zip(_channels(colour), _channels(other), strict=True)
    return "#" + bytes(round(start + (end - start) * share) for start, end in ends).hex()


def scale_colour(position: float) -> str:
    """The colour at `position`, from 0 to 1, along the ordered scale."""
    place = position * (len(M_SCALE) - 1)
    index = min(int(place), len(M_SCALE) - 2)
    return _blend(M_SCALE[index], M_SCALE[index + 1], place - index)


def class_colour(code: int) -> str:
    return CATEGORY_COLOURS[code % len(CATEGORY_COLOURS)]


def class_swatches(classes: Sequence[str]) -> list[Swatch]:
    return [Swatch(name, class_colour(code)) for code, name in enumerate(classes[:MOST_LEGEND_CLASSES])]


def side_colour(run: Run) -> str:
    """That of its sweep, among those that it is compared with."""
    return SIDE_COLOURS[run.side.place % len(SIDE_COLOURS)] if run.side else run.kind.colour


def _shade(run: Run, alike: Sequence[Run]) -> str:
    """Its sweep's colour, lighter or darker by its kind of model, and by its place among a few of that kind."""
    amount = KIND_LOOKS.get(run.kind.name, (0, ""))[0]
    amount += 0.5 * (alike.index(run) / (len(alike) - 1) - 0.5) if 1 < len(alike) <= FEW_ALIKE else 0
    return _blend(side_colour(run), "#ffffff" if amount > 0 else "#000000", abs(amount))


def run_colours(runs: Sequence[Run]) -> list[str]:
    """A colour for each run: its sweep's if there are several, else its kind's, with forests spread along a scale."""
    if any(run.side for run in runs):
        alike = {run: own for own in group_by(runs, lambda run: (run.side, run.kind)) for run in own}
        return [_shade(run, alike[run]) for run in runs]
    forests = [run.settings for run in runs if run.kind is KINDS["forest"]]
    # With a single m the scale is free to show the grid's order, such as that of the depths.
    several_m = len({each.m for each in forests}) > 1
    steps: list[Any] = sorted({each.m for each in forests}) if several_m else list(dict.fromkeys(forests))

    def colour(run: Run) -> str:
        if run.kind is not KINDS["forest"] or len(steps) == 1:
            return run.kind.colour
        return scale_colour(steps.index(run.settings.m if several_m else run.settings) / (len(steps) - 1))

    return [colour(run) for run in runs]


def axis(title: str, **options: Any) -> dict[str, Any]:
    """An axis with a name. The title must already have been through `label` if it holds users' text."""
    # plotly.js throws when it restores a zoom into a range that is null.
    return {"title": {"text": title}} | {name: value for name, value in options.items() if value is not None}


def figure(traces: Sequence[Trace], *, height: int = 340, **layout: Any) -> Figure:
    """A figure in the light theme, whose legend lists each `name` among the traces once."""
    if names := layout.get("yaxis", {}).get("ticktext"):
        longest = max(len(html.unescape(line)) for name in names for line in str(name).split("<br>"))
        left = 14 + round(CHARACTER_WIDTH * longest) + (36 if "title" in layout["yaxis"] else 0)
        layout["margin"] = {"l": left, **layout.get("margin", {})}
    first = {trace["name"]: trace for trace in reversed(traces) if "name" in trace}
    data = [trace | {"showlegend": first.get(trace.get("name")) is trace} for trace in traces]
    return {
        "data": data,
        "layout": {"template": TEMPLATES["light"], "height": height, "showlegend": bool(first), **layout},
    }
