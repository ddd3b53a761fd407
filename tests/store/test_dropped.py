import numpy as np
import pandas as pd
import pytest

import forestlab as fl

pytestmark = pytest.mark.slow


def test_nothing_of_a_dropped_column_reaches_a_shared_store(store):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=90), "faith": random.choice(["a", "b"], 90), "y": random.random(90)})
    result = fl.sweep(table, "y", drop="faith", models="forest", trees=5, repeats=1, store=store)
    if store.address.database:
        assert "dropped" in result.sweep.tables
    else:
        assert "dropped" not in result.sweep.tables
        with pytest.raises(fl.ForestlabError, match="`data=FILE`"):
            fl.show(result, store=store, by="faith")
    assert len(fl.show(result, store=store, by="faith", data=table).table("subgroups")) == 2
