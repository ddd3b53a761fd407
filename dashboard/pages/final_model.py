"""Which rows a run's model was fitted on, and the step that refits it on all of them."""

from forestlab.kinds import OUTSIDE
from forestlab.records import Run
from forestlab.sweeps import final

from ..components.blocks import Button, Callout
from ..frame.view import View


def final_model(view: View, run: Run, page: str = "/run") -> list[Callout]:
    """The button, or else a link that opens `page` on the other of the run and its refit."""
    view.all_sweeps()  # so that the section is drawn again when the refit ends

    def link(label: str, other: Run | None) -> tuple[str, str] | None:
        if other is None or other.deleted:
            return None
        return label, view.link(page, [other.sweep], run=other.run_id[:8], **view.costs())

    store, said = view.store, final.model_sentence(run)
    if run.sweep.all_rows_of:
        source = link("See the run that it refits", final.source_of(store, run.sweep))
        return [Callout(final.answer(store, run.sweep).sentence, link=source)]
    if run.kind is OUTSIDE or run.deleted or not run.sweep.details.n_test:
        return []
    if found := final.stored_final(store, run):
        return [Callout(f"{said} It has been refitted on all of them.", link=link("See the final model", found))]
    if reason := final.why_not_yet(store, run):
        return [Callout(f"{said} {reason} Reveal it first.")]
    text = f"{said} Once the choice is made, refit these settings on all of them, as a linked run."
    return [Callout(text, button=Button("Refit on all rows", "refit", {"id": run.run_id}), in_report=False)]
