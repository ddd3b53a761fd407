"""The HTML document. The navigation is plain HTML in it, so it paints before any script has run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dash import Dash
from flask import Flask, Response, render_template, request
from markupsafe import Markup

from dashboard.frame.page import Page
from dashboard.workspace import Workspace

PACKAGE = Path(__file__).parent.parent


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
        return render_template(
            "document.html",
            pages=self._pages,
            path=request.path,
            workspace=self._workspace,
            dash={name: Markup(part) for name, part in parts.items()},
        )


def _keep_versioned_assets(response: Response) -> Response:
    """Dash puts an asset's modification time in its address, but lets the browser ask for it again on every load."""
    if request.path.startswith("/assets/") and "m" in request.args and response.status_code == 200:
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
    return response
