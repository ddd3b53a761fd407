"""Refusals that callers may want to tell apart."""

from experiments.errors import ForestlabError
from experiments.errors import MissingArtifactError as MissingArtifactError


class StoreUnavailableError(ForestlabError):
    """The server or database does not answer. Trying again later may work."""
