import numpy as np
import pandas as pd
import pytest

import forestlab as fl
from forestlab.store import open_store


@pytest.fixture(scope="session")
def table():
    """Both targets are additive, so that the linear model is the best."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(500, 5)).round(3)).add_prefix("x")
    frame.insert(2, "town", random.choice(["Ur", "Oslo", "Lima", "Rome"], 500))
    signal = frame.filter(like="x").sum(axis=1) + frame["town"].map({"Ur": 1, "Oslo": -1, "Lima": 2, "Rome": 0})
    frame.loc[::25, "x0"] = np.nan
    return frame.assign(price=signal + 0.3 * random.normal(size=500), sold=np.where(signal > 0.5, "yes", "no"))


@pytest.fixture(scope="session")
def rivals_store(tmp_path_factory):
    return open_store(tmp_path_factory.mktemp("rivals"))


@pytest.fixture(scope="session")
def sweep(table, rivals_store):
    def run(target, data=table, **options):
        usual = {"models": "forest,linear,boosting", "trees": 20, "m": 2, "repeats": 2, "jobs": 1}
        others = [name for name in ("price", "sold") if name != target and name in data]
        return fl.sweep(data.drop(columns=others), target, store=rivals_store, **usual | options)

    return run


@pytest.fixture(scope="session")
def prices(sweep):
    return sweep("price", models="tree,bagging,forest,linear,boosting", ccp_alpha="cv")


@pytest.fixture(scope="session")
def sales(sweep):
    return sweep("sold", cost_ratio=4)


@pytest.fixture(scope="session")
def blind(sweep):
    return sweep("price", blind=True)
