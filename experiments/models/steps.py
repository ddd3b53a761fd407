"""Pipeline steps made of library calls alone, which skops can store and a process without forestlab can load."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer


def call(function: Callable[..., Any], **arguments: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=arguments)


def method(name: str, *arguments: Any) -> FunctionTransformer:
    """Call a method of the DataFrame or array."""
    return FunctionTransformer(operator.methodcaller(name, *arguments))


def keyword_method(name: str, **arguments: Any) -> Pipeline:
    """skops does not store a methodcaller's keywords, so one step fetches the method and the next calls it."""
    return chain(FunctionTransformer(operator.attrgetter(name)), call(operator.call, **arguments))


def rewrite(pattern: str, replacement: str) -> Pipeline:
    """`re.sub` on every cell of text. Columns of other types are passed over at no cost."""
    return keyword_method("replace", regex=pattern, value=replacement)


def unless(pattern: str, replacement: str) -> Pipeline:
    """Replace each text that is not wholly of that pattern."""
    return rewrite(rf"(?s)^(?!(?:{pattern})\Z).*", replacement)


def cast(names: Sequence[str], dtype: str) -> Pipeline:
    """Cast column by column, for then pandas names the one that fails.

    No step can raise an error of its own, so a cell is refused by putting the reason in its place before this.
    """
    return chain(method("astype", dict.fromkeys(names, dtype)), method("copy"))  # a copy is one block again, and fast


def refusal(names: Sequence[str], reason: str) -> list[Any]:
    """Steps that refuse a table of flags if any is set, and else leave only NaN."""
    return [method("astype", "object"), method("replace", [True, False], [reason, np.nan]), cast(names, "float64")]


def chain(*steps: Any) -> Pipeline:
    """One flat pipeline, since each level of nesting swells the stored file."""
    flat = (own for step in steps for own in (step.named_steps.values() if isinstance(step, Pipeline) else [step]))
    return Pipeline([(str(number), step) for number, step in enumerate(flat)])
