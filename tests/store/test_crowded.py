"""A store with many sweeps is not listed again at every change."""

from forestlab.store import mlflow_internals, open_store
from tests.store.samples import log_sweep


def test_a_resting_listing_hides_neither_our_own_writes_nor_a_named_sweep(tmp_path, monkeypatch):
    for name, value in {"MANY_SWEEPS": 1, "REST_FACTOR": 1e9, "LONGEST_REST_SECONDS": 1e9}.items():
        monkeypatch.setattr(mlflow_internals, name, value)
    ours, theirs = open_store(tmp_path), open_store(tmp_path)
    log_sweep(ours)
    assert len(ours.sweeps()) == 1
    log_sweep(theirs)
    assert len(ours.sweeps()) == 1
    assert ours.find(theirs.sweeps()[0].sweep_id).status == "finished"
    log_sweep(ours)
    assert len(ours.sweeps()) == 3
