import numpy as np

from forestlab.measure import fit as measuring
from forestlab.measure.measurement import Measurement
from tests.forest.models import fit, problem, trees


class Nodes(Measurement):
    def __init__(self, trial):
        self.counts = []

    def measure(self, walked):
        return np.diff(walked.batch.starts)

    def add(self, counts):
        self.counts.extend(counts)

    def report(self, fit):
        fit.curves["nodes"] = np.cumsum(self.counts)


def test_a_listed_measurement_gets_every_batch_in_order(monkeypatch):
    monkeypatch.setattr(measuring, "MEASUREMENTS", [*measuring.MEASUREMENTS, Nodes])
    training, *test = problem(2)
    expected = np.cumsum([len(tree.nodes) for tree in trees(training, trees=220)])
    assert np.array_equal(fit(training, *test, trees=220, threads=3).curves["nodes"], expected)
