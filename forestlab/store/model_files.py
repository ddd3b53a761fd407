"""A scikit-learn model as a folder in MLflow's format."""

import shutil
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZIP_BZIP2

from forestlab.store.mlflow_internals import load_mlflow

if TYPE_CHECKING:
    import pandas as pd

DESCRIPTION = "MLmodel"
REQUIREMENTS = ("scikit-learn", "skops", "numpy", "scipy", "pandas")
CODE = "code"
# A process imports it once, whatever models it loads, so a loader that answers otherwise needs another name.
LOADER = "with_probabilities"


def save_model(
    folder: Path,
    model: Any,
    *,
    inputs: Mapping[str, bool],
    outputs: Mapping[str | None, str],
    example: "pd.DataFrame",
    trusted_types: Sequence[str],
) -> None:
    """Into an empty folder. `inputs` says of each column whether it is required, and `outputs` gives MLflow types."""
    load_mlflow()
    import mlflow.sklearn
    import skops.io
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType
    from sklearn.dummy import DummyRegressor

    # Under any other type MLflow refuses some of what pandas makes of a column, such as integers for a double.
    columns: list[Any] = [ColSpec(AnyType(), name, required) for name, required in inputs.items()]
    described = Model()
    # MLflow cannot be told to compress, so it describes a stand-in, whose file is then replaced.
    mlflow.sklearn.save_model(
        DummyRegressor(),
        str(folder),
        mlflow_model=described,
        serialization_format="skops",
        skops_trusted_types=list(trusted_types),
        signature=ModelSignature(Schema(columns), Schema([ColSpec(kind, name) for name, kind in outputs.items()])),
        # MLflow compares the names with a range, which pandas 3.0.0 cannot do for its text type.
        input_example=example.set_axis(example.columns.astype(object), axis=1),
        pip_requirements=[f"{package}=={version(package)}" for package in REQUIREMENTS],
    )
    file = folder / described.flavors["sklearn"]["pickled_model"]
    skops.io.dump(model, file, compression=ZIP_BZIP2)  # on trees it beats both deflate and LZMA
    del model  # makes room for the trial load, which MLflow does too, so that no model is given out that cannot load
    if hasattr(skops.io.load(file, trusted=list(trusted_types)), "predict_proba"):
        (folder / CODE).mkdir()
        with as_file(files(__package__) / f"{LOADER}.py") as loader:
            shutil.copyfile(loader, folder / CODE / loader.name)
        described.flavors["python_function"] |= {"loader_module": LOADER, "code": CODE}
    described.model_size_bytes = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    described.save(folder / DESCRIPTION)


def link_model(folder: Path, run_id: str, model_id: str) -> None:
    """Have a saved model say where in the store it belongs."""
    from mlflow.models import Model

    described = Model.load(folder)
    described.run_id, described.model_id, described.model_uuid = run_id, model_id, model_id
    described.save(folder / DESCRIPTION)
