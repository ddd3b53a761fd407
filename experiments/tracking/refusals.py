"""The failures of MLflow and the libraries under it, each as a sentence with its cause and its remedy.

MLflow wraps most of them in one exception class, so only their text tells them apart.
"""

import re
from http.client import responses
from urllib.parse import urlsplit

from experiments.errors import ForestlabError
from experiments.tracking.errors import StoreUnavailableError
from experiments.tracking.location import Location

CLIENTS = ("mlflow", "sqlalchemy", "requests", "urllib3")
BUCKETS = ("boto", "s3transfer", "azure", "google.api_core", "google.auth", "google.cloud")
STATUS = re.compile(r"(?:error code |too many )(\d{3})\b|\b(\d{3}) (?:Client|Server) Error")
OUTAGE = re.compile(r"API request to .* failed with (timeout )?exception|OperationalError", re.S)
DENIED = re.compile(r"UNAUTHENTICATED|PERMISSION_DENIED|authentication failed")
DOWNLOAD_HEADING = re.compile(r"\AThe following failures occurred.*?#####\n", re.S)
REMEDIES = {
    403: "Ask its administrator for permission; a proxy before it may be what refuses.",
    413: "Have the limit on a request's size raised, in the server or the proxy before it.",
    429: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
    503: "Try again later, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES.",
}


def refusal(location: Location, error: Exception) -> ForestlabError | None:
    """None for an error that is not the store's. The sentence holds no credentials."""
    shown, library, text = location.shown, type(error).__module__, DOWNLOAD_HEADING.sub("", str(error))
    reason = location.scrub(text).strip().partition("\n")[0][:500].rstrip(".")
    if isinstance(error, ModuleNotFoundError):  # MLflow imports a bucket's client at its first use
        package = "boto3" if str(error.name).startswith("boto") else error.name
        return ForestlabError(f"The store {shown} needs the package {package}. Install it with pip.")
    if any(type(link).__module__.startswith(BUCKETS) for link in (error, error.__context__)):
        return ForestlabError(
            f"Cannot use the bucket that holds the files of the store {shown}: {reason}. This machine goes to it "
            "directly, so check its own credentials and endpoint; for S3, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY "
            "and MLFLOW_S3_ENDPOINT_URL."
        )
    if not isinstance(error, OSError) and not library.startswith(CLIENTS):
        return None
    if "must be in the 'active' state" in text:
        return ForestlabError("The sweep or its experiment was deleted meanwhile. Restore it, then resume it.")
    if location.database:
        full = re.search("disk is full|No space left|disk I/O|too large|quota", text)
        remedy = " Free some disk space and try again." if full else ""
        return ForestlabError(f"Cannot write to the store {shown}: {reason}.{remedy}")
    if isinstance(error, OSError) and error.filename:
        return ForestlabError(f"Cannot use a file on this machine for the store {shown}: {reason}.")
    return _remote(shown, f"{type(error).__name__} {text}", reason, in_transit=library.startswith("requests"))


def _remote(shown: str, text: str, reason: str, *, in_transit: bool) -> ForestlabError:
    status = int(found[1] or found[2]) if (found := STATUS.search(text)) else None
    for_file = "/mlflow-artifacts/" in text
    if "Invalid Host header" in text:
        host = urlsplit(shown).netloc
        return ForestlabError(
            f"The server {shown} does not accept the host name {host} (Invalid Host header). "
            f"Use a name that it accepts, or have it started with --allowed-hosts {host}."
        )
    if status == 401 or (not for_file and (status == 403 or DENIED.search(text))):
        return ForestlabError(
            f"The store {shown} refused these credentials. Check those in its address, or for a server set "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if status:
        kind = StoreUnavailableError if status in (408, 429) or status >= 500 else ForestlabError
        return kind(
            f"The store {shown} refused {'a file transfer' if for_file else 'a request'} with HTTP {status} "
            f"({responses.get(status, 'unknown')}). {REMEDIES.get(status, 'The log of the server has the cause.')}"
        )
    if in_transit or OUTAGE.search(text):
        cause = re.search(r"Connection refused|timed out|Failed to resolve|certificate verify failed", text)
        slow = " If it is only slow, raise MLFLOW_HTTP_REQUEST_TIMEOUT." if "Read timed out" in text else ""
        return StoreUnavailableError(
            f"Cannot reach the store {shown}: {cause[0].lower() if cause else reason}. "
            f"Check the address and that the server is running.{slow}"
        )
    return ForestlabError(f"The store {shown} refused a request: {reason}.")
