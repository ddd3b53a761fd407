"""Tables with every kind of column that an encoding has to carry."""

import numpy as np
import pandas as pd

SMALL = {"trees": 12, "repeats": 1, "jobs": 1}
EPOCH = 1.7e9  # far enough from zero that float32 would merge whole seconds


def awkward(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{seed}-{row:04}" for row in range(rows)],
            "colour": random.choice(["red", "green", "None", "blue"], rows),
            "size": random.normal(size=rows).round(3),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "reading": EPOCH + random.integers(0, 200, rows) + 0.5,
            "trace": random.random(rows) * 1e-9,
            "seen": pd.Timestamp("2024-05-01") + pd.to_timedelta(random.integers(0, 10**7, rows), "ms"),
            "member": random.random(rows) < 0.5,
            "visits": random.integers(0, 6, rows),
        }
    )
    signal = (
        (frame["colour"] == "None")
        + frame["size"]
        + (frame["reading"] - EPOCH) / 100
        + frame["trace"] * 1e9
        + frame["joined"].dt.year.sub(2020)
        + frame["seen"].dt.hour
        + frame["member"]
    )
    frame["amount"] = 1e9 + signal.round(2)
    frame["tiny"] = signal * 1e-8
    frame["kind"] = pd.cut(signal, [-99, 3.5, 5, 99], labels=["low", "=mid", "high"]).astype(str)
    frame["code"] = np.where(signal > 4, 10, -2)
    for name in ("colour", "size", "joined", "reading"):
        frame[name] = frame[name].mask(random.random(rows) < 0.1)
    return frame.fillna({"colour": ""})  # an export refuses NaN beside the level None


TARGETS = ("amount", "tiny", "kind", "code")


def training(target):
    return awkward(160, 0).drop(columns=[name for name in TARGETS if name != target])


def new_rows():
    """With a level that training lacks, and cells missing where it had none."""
    frame = awkward(60, 1).drop(columns=list(TARGETS))
    frame.loc[:4, "colour"] = "mauve"
    frame.loc[3:8, ["trace", "seen"]] = None
    return frame


def probabilities(frame):
    return frame.filter(regex="^p_").to_numpy()
