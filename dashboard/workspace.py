"""What one running dashboard works with, for the routes and sections that need more than the store."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path

from flask import Flask, current_app

from forestlab.store import MlflowUi, Store

from .background import Background
from .jobs import JobQueue


@dataclass(frozen=True, kw_only=True)
class Workspace:
    store: Store
    jobs: JobQueue
    uploads: Path
    upload_mb: int
    mlflow: MlflowUi | None
    background: Background = field(default_factory=Background)
    life: str = field(default_factory=lambda: secrets.token_hex(4))  # tells this server from the one before a restart

    def attach(self, server: Flask) -> None:
        server.extensions["forestlab"] = self


def current() -> Workspace:
    """The workspace of the app that is answering this request."""
    return current_app.extensions["forestlab"]
