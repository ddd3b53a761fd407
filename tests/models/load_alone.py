"""Load exported models in a process that can import neither forestlab nor a pickle, and save what they predict."""

import json
import pickle
import sys
from pathlib import Path

sys.modules["forestlab"] = sys.modules["numba"] = None

import mlflow  # noqa: E402
import pandas as pd  # noqa: E402

pickle.load = pickle.loads = None

folder = Path(sys.argv[1])
mlflow.set_tracking_uri(sys.argv[2])
rows = pd.read_parquet(folder / "rows.parquet")
found = []
for uri in sys.argv[3:]:
    model = mlflow.sklearn.load_model(uri)
    served = mlflow.pyfunc.load_model(uri).predict(rows)
    found.append(
        {
            "sklearn": model.predict(rows).tolist(),
            "pyfunc": served.to_dict("list") if isinstance(served, pd.DataFrame) else served.tolist(),
            "probabilities": model.predict_proba(rows).tolist() if hasattr(model, "predict_proba") else None,
        }
    )
(folder / "found.json").write_text(json.dumps(found))
