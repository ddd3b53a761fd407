"""forestlab runs"""

from typing import Annotated

import typer

from experiments.cli.options import JsonOption, StoreOption

SWEEPS_SHOWN = 10

LastOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help=f"Only the N newest sweeps. Default: {SWEEPS_SHOWN}, or all with --json."),
]


def runs(last: LastOption = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the sweeps in the store, and their runs."""
    from experiments.cli.summary import heading, print_runs
    from experiments.cli.terminal import hanging, out, print_json, text
    from experiments.sweeps.listing import run_fields, runs_by_sweep, sweep_fields
    from experiments.tracking import open_store

    opened = open_store(store)
    every = opened.sweeps()
    sweeps = every[: last or (None if as_json else SWEEPS_SHOWN)]
    grouped = runs_by_sweep(opened, sweeps)
    if as_json:
        listed = [sweep_fields(sweep) | {"runs": list(map(run_fields, grouped[sweep.sweep_id]))} for sweep in sweeps]
        print_json({"store": opened.location, "sweeps": listed})
        return
    if not sweeps:
        out.print(text(f"There are no sweeps in {opened.location}. Try: forestlab sweep breast_cancer"), soft_wrap=True)
    if len(every) > len(sweeps):
        out.print(f"The newest {len(sweeps)} of {len(every):,} sweeps. --last N shows more.\n", style="dim")
    for sweep in reversed(sweeps):  # the newest ends up beside the prompt
        own = grouped[sweep.sweep_id]
        out.print(heading(sweep))
        size = f" · {len(own):,} of {sweep.planned_runs:,} runs" if len(own) < sweep.planned_runs else ""
        out.print(f"{sweep.started.astimezone():%Y-%m-%d %H:%M}{size}", style="dim")
        if sweep.damage:
            out.print(hanging("!", sweep.damage.values(), "bold yellow"))
        if own:
            print_runs(own)
        out.print()
