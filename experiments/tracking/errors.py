"""Refusals that callers may want to tell apart."""

from experiments.errors import ForestlabError


class MissingArtifactError(ForestlabError):
    """A table, document or snapshot was never stored, or is gone or damaged."""


class StoreUnavailableError(ForestlabError):
    """The server or database does not answer. Trying again later may work."""
