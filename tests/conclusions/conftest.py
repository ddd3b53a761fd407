import pytest

from benchmarks.harness import fit_runs
from forestlab.data.loading import load


@pytest.fixture(scope="session")
def cancer():
    return load("breast_cancer")


@pytest.fixture(scope="session")
def diabetes():
    return load("diabetes")


@pytest.fixture(scope="session")
def cancer_runs(cancer):
    """tree, bagging, and forests with m = 1, 5 and 10."""
    return fit_runs(cancer, m="1,5,10", trees=60, positive="malignant")


@pytest.fixture(scope="session")
def diabetes_runs(diabetes):
    """tree, bagging, and forests with m = 1 and 3."""
    return fit_runs(diabetes, m="1,3", trees=60)


@pytest.fixture(scope="session")
def forest(cancer_runs):
    return cancer_runs[3]


@pytest.fixture(scope="session")
def regression_forest(diabetes_runs):
    return diabetes_runs[3]
