import csv
import io

import pytest

from forestlab.data.loading import load
from forestlab.profile import ReadOptions
from tests.data.tables import customers


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    def read(content, target="churn", test=None, **options):
        test = None if test is None else write(test, "test.csv")
        return load(write(content), target=target, options=ReadOptions(**options), test=test)

    return read


@pytest.fixture
def read_cells(read):
    """Load a file that has these cells in a column, beside a plain feature and a two-class target."""

    def read_cells(cells, name="v", target="y", **options):
        text = io.StringIO()
        rows = [[index * 7 % 5, cell, "ab"[index % 2]] for index, cell in enumerate(cells)]
        csv.writer(text).writerows([["plain", name, "y"], *rows])
        return read(text.getvalue(), target, **options)

    return read_cells


@pytest.fixture
def text():
    return customers().to_csv(index=False, lineterminator="\n")


@pytest.fixture
def clean():
    return load(customers(), target="churn")
