"""Open a file, a built-in name or a DataFrame."""

import os

import pandas as pd

Source = str | os.PathLike[str] | pd.DataFrame
