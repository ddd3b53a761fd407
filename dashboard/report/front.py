"""The report's first and last chapters: the answers at a glance, and where they come from."""

from dashboard.components.blocks import Block, Callout, Section, Stat, Stats, Table
from dashboard.frame import sweep_parts
from dashboard.frame.view import View
from dashboard.pages.answers import answer_cards
from experiments.conclusions import wording
from experiments.records import Sweep


def summary(view: View) -> list[Section]:
    blocks: list[Block] = [_size(view.sweeps[0])] if len(view.sweeps) == 1 else []
    for sweep in view.sweeps:
        if sweep.status != "finished":
            state = "is still running" if sweep.status == "running" else "did not finish"
            blocks.append(Callout(f"{sweep.name} {state}. Only its finished runs are here.", "warning"))
        if sweep.note:
            blocks.append(Callout(sweep.note, title=f"Note on {sweep.name}."))
    notices = dict.fromkeys(notice.message for sweep in view.sweeps for notice in sweep.details.report.notices)
    return [Section([*blocks, *(Callout(notice, "warning") for notice in notices), *answer_cards(view)], "Summary")]


def _size(sweep: Sweep) -> Stats:
    details = sweep.details
    classes = details.report.classes
    return Stats(
        [
            Stat("Target", sweep.target, f"{len(classes)} classes" if classes else "regression"),
            Stat("Features", f"{len(details.features):,}"),
            Stat("Training rows", f"{details.n_train:,}"),
            Stat("Test rows", f"{details.n_test:,}", "not yet looked at" if sweep.blind else ""),
        ]
    )


def provenance(view: View) -> list[Section]:
    return [Section([_origin(sweep) for sweep in view.sweeps], "Provenance")]


def _origin(sweep: Sweep) -> Table:
    details = sweep.details
    options = {name: value for name, value in details.spec.items() if value not in (None, [], "")}
    facts = {
        "Sweep": sweep.sweep_id,
        "Started": sweep_parts.started(sweep),
        "Data": f"{sweep.data_name}, {details.report.rows:,} rows, content hash {sweep.fingerprint[:16]}",
        "How it was read": " ".join(details.report.steps),
        "Rerun of": sweep.rerun_of,
        "Options": "; ".join(f"{name} = {_option(value)}" for name, value in options.items()),
        "Versions": ", ".join(f"{name} {version}" for name, version in details.versions.items()),
        "To repeat it": f"forestlab rerun {sweep.sweep_id[:8]}",
    }
    rows = [[name, value] for name, value in facts.items() if value]
    return Table(f"origin-{sweep.sweep_id}", sweep.name, [], rows, text_columns=2, wrap=True)


def _option(value: object) -> str:
    return wording.listing(map(wording.value_text, value), 20) if isinstance(value, list) else wording.value_text(value)
