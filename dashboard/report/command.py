"""forestlab report"""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from experiments.cli.options import CONCLUDING, JsonOption, StoreOption, with_options
from experiments.errors import ForestlabError

IdsArgument = Annotated[list[str], typer.Argument(metavar="ID...", help="Sweeps or runs, by ID or a unique prefix.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write. Default: forestlab-ID.html.")
]


@with_options(CONCLUDING)
def report(
    ids: IdsArgument,
    output: OutputOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Write the answers and their charts as one HTML file that opens offline."""
    from dashboard.frame import selection
    from dashboard.frame.view import View
    from dashboard.report.document import file_name, render_report
    from experiments.cli.terminal import print_json, tell
    from experiments.sweeps.spec import make_spec
    from experiments.tracking import open_store

    spec = make_spec({"data": "", **options})  # Pages pass over a bad value in an address; a command must refuse it.
    opened = open_store(store)
    query = {
        "runs": selection.encode(map(opened.find, ids)),
        "tolerance": 100 * spec.tolerance if spec.tolerance else "",
        "cost_ratio": spec.cost_ratio or "",
    }
    view = View(opened, urlencode(query))
    document = render_report(view)
    path = output or Path(file_name(view))
    try:
        path.write_bytes(document.encode())
    except OSError as error:
        raise ForestlabError(f"Cannot write {path}: {error.strerror}. Choose another place with --output.") from error
    if as_json:
        print_json({"path": str(path), "run_ids": [run.run_id for run in view.runs]})
    else:
        tell(str(path), label="Wrote", style="green")
