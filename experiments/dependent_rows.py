"""OOB error on rows that are not independent, against the error on fresh data, and the validation that repairs it."""

import numpy as np
import pandas as pd

import forestlab as fl


def visits(rng: np.random.Generator, first: int, patients: int, each: int) -> pd.DataFrame:
    """A patient's measurements hardly change, and only the first says anything about the illness."""
    own = rng.normal(size=(patients, 5))
    ill = own[:, 0] + 1.5 * rng.normal(size=patients) > 0
    measured = own.repeat(each, axis=0) + 0.1 * rng.normal(size=(patients * each, 5))
    return fl.frame(measured, ill.repeat(each).astype(int)).assign(patient_id=first + np.arange(patients).repeat(each))


def series(rng: np.random.Generator, days: int) -> pd.DataFrame:
    """Three features, one of them useful, and a level that wanders for reasons that the table does not hold."""
    X, level = rng.normal(size=(days, 3)), np.zeros(days)
    for day in range(1, days):
        level[day] = 0.95 * level[day - 1] + rng.normal()
    return fl.frame(X, X[:, 0] + level).assign(date=pd.date_range("2020-01-01", periods=days))


def singles(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    X = rng.normal(size=(rows, 5))
    return fl.frame(X, (X[:, 0] + rng.normal(size=rows) > 0).astype(int))


def run(study: fl.Study) -> None:
    rng = np.random.default_rng(42)
    days = series(rng, 1400)
    tables = {
        "visits": (visits(rng, 1, 150, 6), visits(rng, 1000, 500, 2)),
        "series": (days[:1200], days[1200:]),
        "copies": (singles(rng, 400).sample(900, replace=True, random_state=42), singles(rng, 1000)),
    }
    rows = []
    for name, (known, fresh) in tables.items():
        options = {"test_file": fresh, "models": "forest", "m": 2, "trees": 100, "repeats": 1}
        (repaired,) = study.sweep(name, known, "y", **options).runs
        (plain,) = study.sweep(f"{name} as independent rows", known, "y", independent=True, **options).runs
        held_out = repaired.metrics["forward_error" if name == "series" else "oob_error"]
        rows.append(
            (name, plain.metrics["oob_error"], plain.metrics["test_error"], held_out, repaired.metrics["test_error"])
        )
    errors = pd.DataFrame(rows, columns=["table", "claimed", "fresh", "repaired", "repaired_fresh"]).set_index("table")
    study.log(errors=errors)

    patients, later, copies = errors.itertuples()
    study.say(
        f"With six visits a patient, OOB error claims {patients.claimed:.0%}, but new patients get "
        f"{patients.fresh:.0%}: the trees know each row's patient from other visits. "
        f"Leaving whole patients out of each bag claims {patients.repaired:.0%}, "
        f"and gets {patients.repaired_fresh:.0%}.",
        f"On a daily series, OOB MSE claims {later.claimed:.1f}, but the next 200 days get {later.fresh:.1f}: a day "
        f"out of the bag lies between two known ones. Forward validation claims {later.repaired:.1f}, and gets "
        f"{later.repaired_fresh:.1f}.",
        f"With copied rows, OOB error claims {copies.claimed:.0%}, but fresh rows get {copies.fresh:.0%}. Keeping "
        f"copies together claims {copies.repaired:.0%}, and gets {copies.repaired_fresh:.0%}. "
        "A sweep makes all three repairs unasked.",
    )


if __name__ == "__main__":
    fl.main(run)
