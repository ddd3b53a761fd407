"""The app factory."""

import threading
from pathlib import Path

from dashboard import downloads
from dashboard.frame import picker, router
from dashboard.frame.document import Document
from dashboard.jobs import routes as job_routes
from dashboard.jobs.queue import JobQueue
from dashboard.pages import PAGES
from dashboard.serving import mlflow_links, security
from dashboard.workspace import Workspace
from experiments.tracking import Store
from experiments.tracking.ui import MlflowUi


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
    app = Document(PAGES, workspace)
    workspace.attach(app.server)
    router.register(app, PAGES, workspace)
    picker.register(app, store)
    app.server.register_blueprint(job_routes.routes)
    app.server.register_blueprint(mlflow_links.routes)
    downloads.register(app, store)
    for page in PAGES:
        if page.setup:
            page.setup(app, store)
    security.protect(app.server, access, script_hashes=app.csp_hashes())
    threading.Thread(target=router.warm_up, args=(app, PAGES[0], workspace)).start()
    return app
