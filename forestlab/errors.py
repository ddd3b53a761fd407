"""The exceptions that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager

from forestlab.parameters import with_keywords


class ForestlabError(Exception):
    """A refusal whose message names the cause and the remedy. The command line shows it and exits with status 2."""

    @property
    def message(self) -> str:
        """As it was raised, with options as flags: for the terminal, the pages, the store and other refusals."""
        return super().__str__()

    def __str__(self) -> str:
        return with_keywords(self.message)


class MissingArtifactError(ForestlabError):
    """A table, document or snapshot was never stored, or is gone or damaged."""


class StoreUnavailableError(ForestlabError):
    """The server or database does not answer. Trying again later may work."""


@contextmanager
def about(flag: str, hint: str = "") -> Iterator[None]:
    """A refusal from within says which option it is about."""
    try:
        yield
    except ForestlabError as error:
        raise ForestlabError(f"{flag}: {error.message}{hint}") from None
