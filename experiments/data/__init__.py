"""From a file, a built-in name or a DataFrame to a data set that trees can be grown on.

Names are imported on first use, so that `limits` and `names` cost nothing to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from experiments.data.limits import spare_address_space

if TYPE_CHECKING:
    from experiments.data.builtin import BUILTIN as BUILTIN
    from experiments.data.builtin import Builtin as Builtin
    from experiments.data.dataset import Dataset as Dataset
    from experiments.data.decoding import decode as decode
    from experiments.data.decoding import decode_values as decode_values
    from experiments.data.loading import load as load
    from experiments.data.loading import preview as preview
    from experiments.data.loading import read_features as read_features
    from experiments.data.names import find_column as find_column
    from experiments.data.names import find_columns as find_columns
    from experiments.data.reloading import reload as reload
    from experiments.data.snapshot import read_snapshot as read_snapshot
    from experiments.data.snapshot import write_snapshot as write_snapshot
    from experiments.data.sources import Source as Source
    from experiments.data.splitting import Split as Split
    from experiments.data.splitting import split as split

spare_address_space()

_MODULES = {
    "BUILTIN": "builtin",
    "Builtin": "builtin",
    "Dataset": "dataset",
    "Source": "sources",
    "Split": "splitting",
    "decode": "decoding",
    "decode_values": "decoding",
    "find_column": "names",
    "find_columns": "names",
    "load": "loading",
    "preview": "loading",
    "read_features": "loading",
    "read_snapshot": "snapshot",
    "reload": "reloading",
    "split": "splitting",
    "write_snapshot": "snapshot",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
