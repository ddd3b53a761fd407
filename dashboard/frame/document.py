"""The HTML document. The navigation and the tray are plain HTML in it, so they paint before any script has run."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dash import Dash
from flask import Flask, Response, render_template, request
from markupsafe import Markup

from dashboard.frame.page import Page
from dashboard.workspace import Workspace

PACKAGE = Path(__file__).parent.parent
SCRIPT = re.compile(r'<script src="([^"]+)"></script>\n?')
# Only the two-axis charts: a third of the size of the bundle that comes with Plotly, and half its time to start.
PLOTLY = "vendor/plotly-cartesian.min.js"


class Document(Dash):
    def __init__(self, pages: Sequence[Page], workspace: Workspace) -> None:
        super().__init__(
            "dashboard",
            server=Flask("dashboard", static_folder=None),  # type: ignore[arg-type]
            assets_folder=str(PACKAGE / "assets"),
            assets_path_ignore=["early", "vendor"],  # the template places these itself
            title="forestlab",
            update_title=None,
            suppress_callback_exceptions=True,
            include_pages_meta=False,
            add_log_handler=False,
            shared_storage=None,
            enable_mcp=False,
        )
        self._pages = pages
        self._workspace = workspace
        self.server.after_request(_keep_versioned_assets)

    def interpolate_index(self, **parts: Any) -> str:  # type: ignore[override]
        sources = SCRIPT.findall(parts["scripts"])
        grid = next(source for source in sources if "/dash_ag_grid/" in source)
        # Dash would load every component library on every page.
        parts["scripts"] = SCRIPT.sub(
            lambda tag: "" if tag[1] == grid or "/dash_table/" in tag[1] else tag[0], parts["scripts"]
        )
        return render_template(
            "document.html",
            pages=self._pages,
            path=request.path,
            workspace=self._workspace,
            grid_script=grid,
            # With its version in its address, the browser keeps Plotly, and its compiled form, between visits.
            plotly_script=f"/assets/{PLOTLY}?m={(PACKAGE / 'assets' / PLOTLY).stat().st_mtime:.0f}",
            dash={name: Markup(part) for name, part in parts.items()},
        )


def _keep_versioned_assets(response: Response) -> Response:
    """Dash puts an asset's modification time in its address, but lets the browser ask for it again on every load."""
    if request.path.startswith("/assets/") and "m" in request.args and response.status_code == 200:
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
    return response
