"""What the pages say of several sweeps: what differs between them, and each answer once for every side."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any

from forestlab import wording
from forestlab.charts.scope import Scope
from forestlab.charts.theme import Swatch, side_colour
from forestlab.conclusions.contrast import WHAT_CHANGED, Contrast, Entry

from ..components.blocks import Badge, Block, Callout, Cell, Chart, Estimate, Headline, Note, Section, Table, Text, Tone
from ..frame.view import View
from .scope import OneSide, everything, scope_of

Build = Callable[[View], Sequence[Section]]
OUTCOMES: dict[str, Tone] = {"better": "good", "worse": "danger", "not paired": "warning"}


def what_differs(view: View) -> list[Block]:
    """Nothing for one sweep."""
    if (contrast := everything(view).contrast) is None:
        return []
    answer = Note(WHAT_CHANGED, contrast.sentence, prominent=True)
    cautions = [Callout(text, "warning") for text in contrast.notes]
    return [
        answer,
        *cautions,
        _traits(contrast),
        *([_effects(contrast)] if any(own[1:] for own in contrast.subjects) else []),
    ]


def _swatch(entry: Entry) -> Swatch:
    return Swatch(entry.side.label, side_colour(entry.run))


def _traits(contrast: Contrast) -> Table:
    several = len(contrast.subjects) > 1

    def cells(entry: Entry) -> list[Cell]:
        sweep, traits = entry.run.sweep, dict(entry.side.traits)
        names = wording.listing(sweep.details.features, 3)
        subject = [f"{sweep.target} ({sweep.task}), from {names}"] if several else []
        own = (traits.get(title, wording.ABSENT) for title in contrast.respects)
        return [_swatch(entry), *subject, *own, f"{sweep.name} · {sweep.sweep_id[:8]}"]

    header = ["Sweep", *(["Predicts"] if several else []), *contrast.respects, "Name"]
    rows, caption = list(map(cells, contrast.entries)), "" if several else "All else is the same."
    return Table(
        "traits", "What differs", header, rows, contrast.table, caption=caption, text_columns=len(header), stacks=True
    )


def _effects(contrast: Contrast) -> Table:
    def cells(entry: Entry) -> list[Cell]:
        found, pair, task = entry.error, entry.pair, entry.run.sweep.task
        error = Estimate.of("error", (found.value, found.low, found.high) if found else [None] * 3, task)
        change: Cell = wording.ABSENT
        if pair and entry.change and pair.p is not None:
            size, *ends = entry.change
            interval = " to ".join(pair.gap_text(end, unit=False) for end in ends)
            change = Estimate(
                "+" * (size > 0) + pair.gap_text(size), f"{interval}, {wording.p_text(pair.p)}", stacked=True
            )
        outcome = Badge(entry.outcome, OUTCOMES.get(entry.outcome, "neutral")) if pair else "reference"
        run = entry.run.name.removesuffix(f" ({entry.side.label})").removesuffix(f" ({entry.side.pool})")
        return [_swatch(entry), outcome, run, wording.capital(wording.error_name(task, entry.part)), error, change]

    rows = [cells(entry) for own in contrast.subjects if own[1:] for entry in own]
    header = ["Sweep", "Verdict", "Run", "Measure", "Error", "Change"]
    caption = "Each sweep's recommended run, with 95% intervals. A change is tested row by row against the reference."
    key, title = "effects-of-changes", "What it did to the error"
    return Table(key, title, header, rows, contrast.table, caption=caption, text_columns=4, stacks=True)


def of_each(scope: Scope, sentence: Callable[[Scope], str], *, brief: bool = True) -> str:
    """One side's sentence, or a line for each. If `brief`, a few sides leave their statistics to the answer's page."""
    said = {label: sentence(side) for label, side in scope.sides.items()}
    if len(said) == 1:
        return said[""]
    joint = wording.together(said, len(said))
    return wording.Said(joint.lead) if brief and len(said) <= wording.MOST_LEADS else joint


def each_side(build: Build) -> Build:
    """For sections that speak of one sweep. With several sides they are built for each, and set like beside like."""

    @wraps(build)
    def built(view: View) -> Sequence[Section]:
        sides = scope_of(view).sides
        if len(sides) == 1:
            return build(view)
        found = {label: build(OneSide(view, side)) for label, side in sides.items()}
        titles = _slots({label: [(section.title, section) for section in own] for label, own in found.items()})
        return [_joined(own, list(sides)) for own in titles]

    return built


def _slots(items: Mapping[str, Sequence[tuple[Any, Any]]]) -> list[dict[str, Any]]:
    """Each side's first item of a kind, by label, then each one's second, in order of first appearance."""
    slots: dict[tuple[Any, int], dict[str, Any]] = {}
    for label, own in items.items():
        seen: Counter[Any] = Counter()
        for kind, item in own:
            seen[kind] += 1
            slots.setdefault((kind, seen[kind]), {})[label] = item
    return list(slots.values())


def _joined(sections: Mapping[str, Section], labels: Sequence[str]) -> Section:
    leads = {label: section.lead for label, section in sections.items() if section.lead}
    slots = _slots({label: [(type(block), block) for block in section.blocks] for label, section in sections.items()})
    blocks = [block for own in slots for block in _beside(own, labels)]
    return Section(blocks, next(iter(sections.values())).title, wording.together(leads, len(labels)) if leads else "")


def _beside(blocks: Mapping[str, Any], labels: Sequence[str]) -> list[Block]:
    first = next(iter(blocks.values()))
    if isinstance(first, Headline):
        sentence = wording.together({label: one.sentence for label, one in blocks.items()}, len(labels))
        details = wording.each_once({label: one.details for label, one in blocks.items()})
        return [Headline(sentence, first.question, details)]
    if (
        isinstance(first, Text | Callout)
        and len(blocks) == len(labels)
        and all(one == first for one in blocks.values())
    ):
        return [first]
    paired = len(blocks) > 1 and all(
        isinstance(one, Chart) or getattr(one, "width", "") == "half" for one in blocks.values()
    )
    return [_marked(block, label, labels.index(label) + 1, paired) for label, block in blocks.items()]


def _marked(block: Block, label: str, number: int, paired: bool) -> Block:
    if isinstance(block, Chart | Table):
        title = block.title if f"({label})" in block.title else f"{block.title} ({label})"
        return replace(block, key=f"{block.key}-side-{number}", title=title, width="half" if paired else "full")
    if isinstance(block, Callout) and block.title:
        return replace(block, title=wording.headed(label, block.title))
    return replace(block, text=wording.headed(label, block.text)) if isinstance(block, Text | Callout) else block
