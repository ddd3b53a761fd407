"""What a job can be. A button names one of `KINDS`; to add a kind, add an entry there and a task to the worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError, validate_call

from experiments.errors import ForestlabError
from experiments.records import Run
from experiments.tracking import Store


@dataclass(frozen=True)
class Order:
    """A title for the tray, and one of the worker's `TASKS` with its keyword arguments as JSON."""

    title: str
    task: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


def _on_stored(verb: str, task: str) -> Callable[..., Order]:
    def order(store: Store, /, *, id: str) -> Order:
        full_id, name = _identify(store, id)
        return Order(f"{verb} {name}", task, {"id": full_id})

    return order


def _top_features(store: Store, /, *, id: str, top_features: int) -> Order:
    full_id, name = _identify(store, id)
    return Order(f"Refit {name} on the top {top_features}", "rerun", {"id": full_id, "top_features": top_features})


def _study(_: Store, /, *, name: str) -> Order:
    from experiments.studies import STUDIES

    if name not in STUDIES:
        raise ForestlabError(f"There is no study {name!r}.")
    return Order(f"Study {name}", "studies", {"names": [name]})


def _missing_studies(store: Store, /) -> Order:
    from experiments.studies import STUDIES, missing

    if not (names := missing(store, STUDIES)):
        raise ForestlabError("Every study has been run already.")
    return Order("The remaining studies", "studies", {"names": names})


def _demo(_: Store, /) -> Order:
    from experiments.studies import DEMO

    return Order("Demo studies", "studies", {"names": list(DEMO)})


# These are all that a browser can ask for by name, and none takes a path. A new sweep is ordered by its own page.
KINDS: Mapping[str, Callable[..., Order]] = {
    "rerun": _on_stored("Rerun", "rerun"),
    "reveal": _on_stored("Reveal", "reveal"),
    "resume": _on_stored("Resume", "resume"),
    "top-features": _top_features,
    "study": _study,
    "studies": _missing_studies,
    "demo": _demo,
}


def place(store: Store, kind: str, arguments: Mapping[str, Any]) -> Order:
    if kind not in KINDS:
        raise ForestlabError(f"There is no job of the kind {kind!r}. The kinds are {', '.join(KINDS)}.")
    try:
        return validate_call(config={"arbitrary_types_allowed": True})(KINDS[kind])(store, **arguments)
    except ValidationError as error:
        names = ", ".join(str(fault["loc"][0]) for fault in error.errors())
        raise ForestlabError(f"A {kind} job cannot take these arguments as given: {names}.") from None


def _identify(store: Store, prefix: str) -> tuple[str, str]:
    found = store.find(prefix)
    if isinstance(found, Run):
        return found.run_id, f"{found.name} of {found.sweep.name}"
    return found.sweep_id, found.name
