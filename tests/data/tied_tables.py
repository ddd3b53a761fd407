"""Tables whose rows are not independent."""

import numpy as np
import pandas as pd


def visits(patients=40, each=6, seed=0, name="patient_id"):
    """A patient's rows are nearly alike, and the label is a coin flip for each patient."""
    random = np.random.default_rng(seed)
    patient = np.arange(patients).repeat(each)
    values = random.normal(size=(patients, 3))[patient] + 0.1 * random.normal(size=(len(patient), 3))
    table = pd.DataFrame(values.round(3), columns=list("abc"))
    table.insert(0, name, [f"P{number:03}" for number in patient])
    return table.assign(y=random.choice(["no", "yes"], patients)[patient])


def walk(rows=200, seed=0, freq="D"):
    random = np.random.default_rng(seed)
    dates = pd.date_range("2021-03-01", periods=rows, freq=freq)
    return pd.DataFrame({"date": dates, "a": random.normal(size=rows), "y": random.normal(size=rows).cumsum()})


def panel(series, days, name):
    walks = (walk(days, seed).assign(**{name: f"S{seed}"}) for seed in range(series))
    return pd.concat(walks, ignore_index=True)
