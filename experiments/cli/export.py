"""forestlab export"""

from typing import Annotated

import typer

import experiments as fl
from experiments.cli.model_options import JobsOption, RunArgument, ThresholdOption
from experiments.cli.options import JsonOption, StoreOption

RegisterOption = Annotated[
    str | None, typer.Option("--register", metavar="NAME", help="Also add it to the model registry under this name.")
]


def export(
    id: RunArgument,
    register: RegisterOption = None,
    threshold: ThresholdOption = None,
    jobs: JobsOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Log a run's model to MLflow as a plain scikit-learn pipeline."""
    from experiments.cli.terminal import err, out, print_json, text

    with err.status("Growing, checking and logging the model", spinner_style="green"):
        done = fl.export(id, register=register, threshold=threshold, store=store, jobs=jobs)
    if as_json:
        print_json(done.to_json())
        return
    from experiments.models.proof import PART_NAMES

    out.print(text(f"{done.run_id[:8]} ", "cyan") + text(f"{done.run_name} is exported.", "bold"))
    facts = {
        "Checked": f"matches the stored {PART_NAMES[done.checked_part]} on {done.checked_rows:,} rows",
        "Decision": " ".join(done.notices),
        "Model": done.model_uri,
        "Registered": done.registered_uri,
    }
    for label, fact in facts.items():
        if fact:
            out.print(text(f"{label:<11}", "dim") + text(fact), soft_wrap=True)
    out.print("\nTo load it, with or without forestlab:\n", style="dim")
    for line in (
        "import mlflow",
        f"mlflow.set_tracking_uri({done.tracking_uri!r})",
        f"model = mlflow.sklearn.load_model({done.registered_uri or done.model_uri!r})",
    ):
        out.print(text(line), soft_wrap=True)
