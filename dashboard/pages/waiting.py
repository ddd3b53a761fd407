"""A run's model in the server's memory, and sections that wait for it or for work that it does."""

from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar

from forestlab.errors import ForestlabError
from forestlab.records import Run
from forestlab.sweeps.lookup import Located, refuse_outside

from .. import workspace
from ..background import Key, Work
from ..components.blocks import Note, Section
from ..frame.view import DrawSection, View

if TYPE_CHECKING:
    from .held_model import HeldModel

T = TypeVar("T")


class NotYet(Exception):
    def __init__(self, block: Note) -> None:
        self.block = block


def awaited(view: View, text: str, key: Key, size: int, work: Work[T]) -> T:
    """The work's result, or `NotYet` with `text` and its progress."""
    task = workspace.current().background.ask(key, size, work, wait=view.waits)
    if not task.done.is_set():
        view.ask_again()
        raise NotYet(Note(text, "The other pages work meanwhile.", share=task.share))
    return task.result()


def held_model(view: View, run: Run) -> "HeldModel":
    from forestlab.models.model import held_bytes

    from .held_model import HeldModel

    refuse_outside(Located(run.sweep, [run], run))
    text = f"{'Growing' if run.kind.has_trees else 'Fitting'} {run.name} again, to keep it in memory…"
    return awaited(view, text, (run.run_id,), held_bytes(run), partial(HeldModel, view.store, run))


def patient(build: Callable[[View], list[Section]]) -> Callable[[View], list[Section]]:
    """Content that shows the progress of what it waits for."""

    @wraps(build)
    def section(view: View) -> list[Section]:
        try:
            return build(view)
        except NotYet as waiting:
            return [Section([waiting.block])]

    return section


def once_ready(draw: DrawSection) -> DrawSection:
    """Controls that are absent until their work is done. The content beside them shows its progress or refusal."""

    @wraps(draw)
    def section(view: View) -> Any:
        try:
            return draw(view)
        except (NotYet, ForestlabError):
            return None

    return section
