"""The app factory, and the HTML document that its pages are drawn into."""

import threading
from pathlib import Path
from typing import Any

from dash import Dash
from flask import Flask, Response, render_template, request
from markupsafe import Markup

from forestlab.store import MlflowUi, Store

from . import routes, security
from .frame import picker, router
from .jobs import JobQueue
from .pages import NAVIGATION, PAGES
from .workspace import Workspace

PACKAGE = Path(__file__).parent


class Document(Dash):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(
            __name__,
            server=Flask(__name__, static_folder=None),  # type: ignore[arg-type]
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
        self._workspace = workspace
        self.server.after_request(_keep_versioned_assets)

    def interpolate_index(self, **parts: Any) -> str:  # type: ignore[override]
        return render_template(
            "document.html",
            navigation=NAVIGATION,
            path=request.path,
            workspace=self._workspace,
            dash={name: Markup(part) for name, part in parts.items()},
        )


def _keep_versioned_assets(response: Response) -> Response:
    """Dash puts an asset's modification time in its address, but lets the browser ask for it again on every load."""
    if request.path.startswith("/assets/") and "m" in request.args and response.status_code == 200:
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
    return response


def create_app(
    store: Store,
    *,
    jobs: JobQueue,
    uploads: Path,
    mlflow: MlflowUi | None = None,
    access: security.Access = security.LOCAL,
) -> Document:
    """The dashboard of one store. The caller owns `jobs`, the `uploads` folder and `mlflow`, and closes them."""
    workspace = Workspace(store=store, jobs=jobs, uploads=uploads, mlflow=mlflow, upload_mb=access.upload_mb)
    app = Document(workspace)
    workspace.attach(app.server)
    router.register(app, PAGES, workspace)
    picker.register(app, store)
    app.server.register_blueprint(routes.blueprint)
    for page in PAGES:
        if page.setup:
            page.setup(app, store)
    security.protect(app.server, access, script_hashes=app.csp_hashes())
    threading.Thread(target=router.warm_up, args=(app, PAGES[0], workspace)).start()
    return app
