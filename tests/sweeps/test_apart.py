import sys
from concurrent.futures import CancelledError

import psutil
import pytest

import forestlab as fl
from forestlab.data.loading import load
from forestlab.sweeps import apart, executors, inputs
from forestlab.sweeps.plan import prepare
from forestlab.sweeps.spec import make_spec
from tests.sweeps.samples import assert_same_numbers, classes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"])
def test_boosting_of_many_classes_gives_the_same_in_its_own_process_or_if_that_fails(store, monkeypatch, python):
    monkeypatch.setattr(inputs, "LARGE_ROWS", 100)
    monkeypatch.setattr(executors, "MANY_CLASSES", 2)
    monkeypatch.setattr(sys, "executable", python)
    done = []
    monkeypatch.setattr(executors, "fit_apart", lambda *given: done.append(apart.fit_apart(*given)) or done[-1])
    one, two = (fl.sweep(classes(), "y", models="forest,boosting", store=store, jobs=jobs) for jobs in (1, 2))
    assert [repeat is None for repeat in done] == [python == "no-such-python"]
    assert_same_numbers(one, two)


def test_a_cancelled_fit_ends_its_process():
    plan, ticks = prepare(make_spec({"models": "boosting"}), load(classes(), target="y")), iter([None])

    def tick():
        if next(ticks, "stop"):
            raise CancelledError

    before = set(psutil.Process().children())
    with pytest.raises(CancelledError):
        apart.fit_apart(plan.inputs, plan.planned_fits()[0], tick)
    assert set(psutil.Process().children()) <= before
