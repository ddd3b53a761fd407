"""From a data set back to a table in its own units and labels."""

import numpy as np
import pandas as pd

from experiments.data.dataset import Dataset


def decode(dataset: Dataset) -> pd.DataFrame:
    report = dataset.report
    frame = {}
    for column, values in zip([*report.features, report.target_column], [*dataset.X.T, dataset.y], strict=True):
        if column.levels:
            codes = np.nan_to_num(values, nan=-1).astype(int)
            frame[column.name] = pd.Categorical.from_codes(codes, column.levels, ordered=True)
        else:
            frame[column.name] = values.astype(float) * column.scale + column.offset
    return pd.DataFrame(frame)
