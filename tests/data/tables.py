"""A small clean table, and ways to look at a data set."""

import numpy as np
import pandas as pd

from forestlab.data.dataset import decode


def customers(n=60):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "city": random.choice(["México", "Köln", "New York"], n),
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 600, n), "D"),
            "age": random.integers(18, 80, n),
            "spent": random.normal(2500, 2500, n).round(2),
            "churn": random.choice(["Yes", "No"], n),
        }
    )


def column(dataset, name):
    return next(column for column in dataset.profile.columns if column.name == name)


def values(dataset, name):
    return [None if pd.isna(value) else value for value in decode(dataset)[name]]


def notices(dataset, kind):
    return [notice for notice in dataset.profile.notices if notice.kind == kind]


def assert_same(dataset, clean):
    assert [(c.name, c.role, c.levels) for c in dataset.profile.features] == [
        (c.name, c.role, c.levels) for c in clean.profile.features
    ]
    assert dataset.profile.classes == clean.profile.classes
    np.testing.assert_array_equal(dataset.X, clean.X)
    assert dataset.fingerprint == clean.fingerprint


def faulty_table():
    """Its target, `outcome`, comes with every notice of a DataFrame that has a remedy, and steps that name options."""
    random, row = np.random.default_rng(0), np.arange(200)
    sold = row % 10 == 0
    return pd.DataFrame(
        {
            "twin": sold + random.random(200) / 2,
            "plate": random.choice(np.arange(100_000, 999_999), 200, replace=False),
            "answer": ["yes", *random.choice(["Yes", "No"], 199)],
            "width": ["broken", *map(str, random.random(199).round(3))],
            "load": random.permutation([f"{k % 60} {('kg', 'lb', 'oz')[k % 3]}" for k in row]),
            "depth": np.where(row % 7 == 0, -999, random.random(200)),
            "zip": random.integers(10_000, 10_020, 200),
            "day": [f"{day}/03/2024" for day in random.integers(1, 29, 200)],
            "spare": random.random(200),
            "outcome": np.where(sold, "sold", "kept"),
        }
    )
