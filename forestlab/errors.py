"""The exceptions that users are meant to see."""


class ForestlabError(Exception):
    """A refusal whose message names the cause and the remedy. The command line shows it and exits with status 2."""


class MissingArtifactError(ForestlabError):
    """A table, document or snapshot was never stored, or is gone or damaged."""


class StoreUnavailableError(ForestlabError):
    """The server or database does not answer. Trying again later may work."""
