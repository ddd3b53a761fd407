"""The groups and times of an analyst's rows: as given, as a sweep of the same rows has them, or as the rows show."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from forestlab.data.dataset import Dataset
from forestlab.data.keys import Keys
from forestlab.data.ties import AS_ASKED, check_given_split, find_ties, ties_of_test
from forestlab.data.values import Reading
from forestlab.data.weighting import THE_WEIGHTS, given_weights, with_weighting
from forestlab.errors import ForestlabError
from forestlab.io.findings import Findings
from forestlab.io.frames import read_frame
from forestlab.io.layout import Request
from forestlab.profile import Column, ReadOptions, Validation


def with_ties(
    dataset: Dataset, peer: Dataset | None, *, groups: Any = None, times: Any = None, independent: bool = False
) -> Dataset:
    """`peer` holds the same rows in the same order. No row or feature is left out, since the model is fitted."""
    given = {option: value for option, value in (("group", groups), ("time", times)) if value is not None}
    if independent:
        if given:
            raise ForestlabError("Give independent=True, or groups or times, and not both.")
        return dataset.with_profile(validation=Validation(reason=AS_ASKED))
    findings = Findings()
    if peer is not None and not given:
        validation = peer.profile.validation
        dataset = replace(dataset.with_profile(validation=validation), groups=peer.groups, times=peer.times)
    else:
        dataset = _found(dataset, given, findings)
    check_given_split(dataset, findings)
    return dataset.with_profile(notices=findings.notices)


def with_weights(dataset: Dataset, given: Any) -> Dataset:
    """A value for each row, given as groups and times are."""
    name = str(getattr(given[0] if isinstance(given, tuple) else given, "name", None) or "weight")
    while name in (column.name for column in dataset.profile.columns):
        name += " (weight)"
    try:
        weights = given_weights(_by_row(given, dataset, "weight"), len(dataset.y), "weight")
    except ValueError as error:
        raise ForestlabError(str(error)) from None
    if not weights.all():
        raise ForestlabError(
            f"weight is 0 at position {weights.argmin()}, and a fitted model's rows cannot be left out afterwards. "
            "Fit and track it without the rows of weight 0."
        )
    columns = (*dataset.profile.columns, Column(name=name, role="ignored", reason=THE_WEIGHTS))
    options = dataset.profile.options.model_copy(update={"weight": name})
    return with_weighting(replace(dataset.with_profile(columns=columns, options=options), weights=weights))


def _found(dataset: Dataset, given: dict[str, Any], findings: Findings) -> Dataset:
    test, features = dataset.held_out, [column.name for column in dataset.profile.features]
    table, asked = pd.DataFrame(dataset.X, columns=features), {}
    for option, values in given.items():
        name = values if isinstance(values, str) else str(getattr(values, "name", None) or f"{option}s")
        if not isinstance(values, str):
            table[name] = _by_row(values, dataset, f"{option}s")
        asked[option] = name
    extra = (Column(name=name, role="ignored") for name in table.columns[len(features) :])
    profile = dataset.profile.model_copy(update={"columns": (*dataset.profile.columns, *extra)})

    def keys(rows: Any, name: str) -> Keys:
        options, unused = ReadOptions(), Findings()
        sheet = read_frame(table[rows], Request(name, options, unused))
        return Keys(Reading(sheet, options, unused), profile, slice(None))

    training = dataset.take(~test)
    try:
        ties = find_ties(training, keys(~test, "X"), ReadOptions.model_validate(asked))
    except ForestlabError as error:
        raise ForestlabError(error.message.replace("--group", "groups").replace("--time", "times")) from None
    no_group = "group" in given and ties.groups is not None and ties.groups.missing
    if no_group or (ties.times is not None and np.isnan(ties.times).any()):
        if given:
            raise ForestlabError("groups and times need a value for every training row. Leave the others out.")
        return dataset
    training = replace(training.with_profile(validation=ties.validation), groups=ties.codes, times=ties.times)
    rest = ties_of_test(training, ties, keys(test, "X_test"), int(test.sum()), findings) if test.any() else {}
    arrays = training.arrays | {name: np.append(training.arrays[name], own) for name, own in rest.items()}
    return replace(dataset, profile=training.profile, groups=arrays.get("groups"), times=arrays.get("times"))


def _by_row(values: Any, dataset: Dataset, option: str) -> "pd.Series[Any]":
    """From a pair for X and X_test, a column of the table that they were split from, or one value a row."""
    rows = pd.Index(dataset.rows)
    if isinstance(values, tuple) and len(values) == 2:
        values = pd.concat([pd.Series(part) for part in values], ignore_index=True)
    elif isinstance(values, pd.Series) and values.index.is_unique and rows.is_unique and rows.isin(values.index).all():
        values = values.loc[rows]
    if np.ndim(values) != 1 or len(values) != len(dataset.y):
        raise ForestlabError(
            f"{option} needs one value for each of the {len(dataset.y):,} rows of X and then X_test, or a pair with "
            f"those of each; its shape is {np.shape(values)}."
        )
    return pd.Series(values).reset_index(drop=True)
