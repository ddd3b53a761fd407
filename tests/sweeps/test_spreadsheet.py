import csv

import pandas as pd

from forestlab.io.writing import to_csv


def test_cells_that_begin_like_a_formula_stay_text():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\tx", " =1", "-1", "+0.5", "a=b", None]
    frame = pd.DataFrame({"=head": cells, "label": pd.Categorical(cells), "number": -1.5})
    header, *rows = csv.reader(to_csv(frame).splitlines())
    expected = ["'=1+1", "'+A1", "'-2+3", "'@SUM(1)", "'\tx", "' =1", "-1", "+0.5", "a=b", ""]
    assert header == ["'=head", "label", "number"]
    assert rows == [[cell, cell, "-1.5"] for cell in expected]
    assert frame.iloc[0, 0] == "=1+1"
