"""What a page's errors are errors on, and the way to have them measured otherwise."""

from collections.abc import Sequence
from urllib.parse import urlencode

from forestlab.conclusions import footing
from forestlab.records import Sweep

from ..components.blocks import Block, Callout, Tone
from ..options import HOLD_OUT


def footings(sweeps: Sequence[Sweep]) -> list[Block]:
    """A quiet line for a plain split, and a box for any other. Several ways are told apart by their sweeps' names."""
    found = {footing(sweep).message: sweep for sweep in reversed(sweeps)}
    blocks: list[Block] = []
    if len({sweep.split for sweep in sweeps}) > 1:
        blocks.append(
            Callout("These sweeps hold rows out in different ways, so their errors are shown apart.", "warning")
        )
    for message, sweep in reversed(found.items()):
        validation, lead = sweep.profile.validation, f"Errors are measured on {sweep.details.tested_on}."
        form = {"data": f"stored:{sweep.sweep_id}"} | ({HOLD_OUT: "independent"} if validation.chosen else {})
        text = "Rerun with independent rows" if validation.chosen else "Hold out other rows"
        link = None if sweep.details.estimator else (text, f"/new?{urlencode(form)}")
        title = f"{sweep.name} ({sweep.split or 'random rows'}): {lead}" if len(found) > 1 else lead
        tone: Tone = "quiet" if not sweep.split else "good" if validation.chosen else "neutral"
        blocks.append(Callout(message.removeprefix(lead).strip(), tone, title, link=link))
    return blocks
