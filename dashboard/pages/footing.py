"""What a page's errors are errors on, and the way to have them measured otherwise."""

from collections.abc import Sequence
from urllib.parse import urlencode

from forestlab.conclusions.paired import group_by
from forestlab.conclusions.subjects import gather, held_out_alike, oldest_first, same_subject
from forestlab.conclusions.validation import caveat, footing, grounds
from forestlab.records import Sweep
from forestlab.sweeps.sides import sides_of
from forestlab.wording import headed

from ..components.blocks import Block, Callout, Tone
from ..options import HOLD_OUT

APART = "These sweeps hold out or weigh rows differently, so their errors cannot be compared and are shown apart."


def footings(sweeps: Sequence[Sweep], *, linked: bool = True) -> list[Block]:
    """A quiet line for a plain split, and a box for any other. Unless `linked`, its reader cannot rerun the sweep."""
    found, sides = (
        group_by(oldest_first(sweeps), lambda sweep: footing(sweep).message),
        sides_of(tuple(oldest_first(sweeps))),
    )
    unlike = any(gather(own, held_out_alike)[1:] for own in gather(sweeps, same_subject))
    blocks: list[Block] = [Callout(APART, "warning")] if unlike else []
    for own in found:
        sweep, label = own[0], " / ".join(sides[one.sweep_id].label for one in own) if found[1:] else ""
        lead, *rest = grounds(sweep)
        text = " ".join(rest if linked else [*rest, *caveat(sweep)])
        tone: Tone = (
            "quiet" if not (sweep.split or sweep.weight) else "good" if sweep.profile.validation.chosen else "neutral"
        )
        blocks.append(Callout(text, tone, headed(label, lead), link=None if own[1:] else _other_way(sweep)))
    return blocks


def _other_way(sweep: Sweep) -> tuple[str, str] | None:
    if sweep.details.estimator:  # it can be rerun only as it is
        return None
    form = {"data": f"stored:{sweep.sweep_id}"}
    if sweep.profile.validation.chosen:
        return "Rerun as independent rows", f"/new?{urlencode(form | {HOLD_OUT: 'independent'})}"
    return "Hold out other rows" if sweep.split else "Hold out groups or later rows instead", f"/new?{urlencode(form)}"
