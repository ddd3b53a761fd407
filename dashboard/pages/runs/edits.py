"""Notes, deletion and its undoing."""

from typing import Any

from flask import Blueprint, request

from dashboard import workspace
from experiments.errors import ForestlabError

routes = Blueprint("edits", __name__, url_prefix="/api/items/<item_id>")


@routes.post("/note")
def note(item_id: str) -> dict[str, Any]:
    match request.get_json():
        case {"text": str(text)}:
            workspace.current().store.set_note(item_id, text)
            return {}
    raise ForestlabError("A note is text.")


@routes.post("/delete")
def delete(item_id: str) -> dict[str, Any]:
    workspace.current().store.delete(item_id)
    return {}


@routes.post("/restore")
def restore(item_id: str) -> dict[str, Any]:
    workspace.current().store.restore(item_id)
    return {}
