"""What `export` and `predict` both take."""

from typing import Annotated

import typer

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's ID, or a sweep's for its recommended run. A prefix is enough.")
]
JobsOption = Annotated[int | None, typer.Option("--jobs", metavar="N", help="Cores to use. Default: all.")]
ThresholdOption = Annotated[
    float | None,
    typer.Option(
        "--threshold",
        metavar="P",
        help="Predict the positive class from this probability up. Default: what the sweep's --cost-ratio recommends.",
    ),
]
