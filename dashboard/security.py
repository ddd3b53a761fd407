"""Who may use the dashboard, and what its pages may load."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException

from forestlab.errors import ForestlabError

from . import DEFAULT_UPLOAD_MB
from .options import by_label

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True, kw_only=True)
class Access:
    host: str = "127.0.0.1"
    password: str | None = field(default=None, repr=False)
    upload_mb: int = DEFAULT_UPLOAD_MB


LOCAL = Access()


def protect(server: Flask, access: Access, *, script_hashes: Sequence[str]) -> None:
    server.config["MAX_CONTENT_LENGTH"] = access.upload_mb * 2**20
    policy = "; ".join(
        [
            "default-src 'self'",
            f"script-src 'self' {' '.join(script_hashes)}",
            "style-src 'self' 'unsafe-inline'",  # Plotly and AG Grid write their styles at run time.
            "img-src 'self' data: blob:",
            "font-src 'self' data:",
            "object-src 'none'",
            "base-uri 'none'",
            "form-action 'self'",
            "frame-ancestors 'none'",
        ]
    )

    def admit() -> Response | None:
        if access.password is not None and not _knows(access.password):
            challenge = {"WWW-Authenticate": 'Basic realm="forestlab", charset="UTF-8"'}
            return Response("The dashboard needs its password. Any user name will do.", 401, challenge)
        # Stops a site that points its own name at this machine. With a password such a site has no credentials, and
        # the names that colleagues use are not known here. Flask's TRUSTED_HOSTS would turn [::1] away.
        if access.password is None and re.sub(r":\d+$", "", request.host).lower() not in (*LOOPBACK_NAMES, access.host):
            abort(400, "Without a password, the dashboard answers to this machine's loopback names only.")
        # The scheme is not compared, since a TLS proxy changes it.
        own = (None, f"http://{request.host}", f"https://{request.host}")
        if request.method not in ("GET", "HEAD") and request.headers.get("Origin") not in own:
            abort(403, "Requests from other sites are refused.")
        return None

    server.before_request_funcs.setdefault(None, []).insert(0, admit)

    @server.after_request
    def restrict(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response

    @server.errorhandler(ForestlabError)
    def refuse(error: ForestlabError) -> tuple[Response, int]:
        return jsonify(error=by_label(error.message)), 400

    @server.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[Response, int]:
        too_large = f"The upload limit is {access.upload_mb} MB. Raise it with forestlab serve --upload-limit."
        return jsonify(error=too_large if error.code == 413 else error.description), error.code or 500


def _knows(password: str) -> bool:
    given = request.authorization.password if request.authorization else None
    return hmac.compare_digest((given or "").encode(), password.encode())
