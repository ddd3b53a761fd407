import gc
import threading
import weakref

import numpy as np
import pytest

from forestlab.dashboard import background
from forestlab.dashboard.background import Background
from forestlab.errors import ForestlabError

MB = 2**20


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(background, "monotonic", lambda: now[0])
    return now


def held(tasks, key, size):
    """A weak reference to what the task keeps."""
    return weakref.ref(tasks.ask(tuple(key.split()), size * MB, lambda _: np.zeros(1), wait=True).result())


def test_a_request_does_not_wait_for_slow_work_which_is_done_once():
    tasks, go, ticked, calls = Background(), threading.Event(), threading.Event(), []

    def work(tick):
        calls.append(1)
        tick(0.25)
        ticked.set()
        go.wait()
        return "model"

    assert not tasks.ask(("a",), 0, work).done.is_set()
    ticked.wait()
    assert tasks.ask(("a",), 0, work).share == 0.25
    assert tasks.ask(("b",), 0, lambda _: "other", wait=True).result() == "other"
    go.set()
    assert tasks.ask(("a",), 0, work, wait=True).result() == "model"
    assert calls == [1]


def test_the_least_recently_used_results_make_room(clock):
    tasks = Background(100 * MB)
    first, second = held(tasks, "a", 40), held(tasks, "b", 40)
    clock[0] += 10
    held(tasks, "a", 40)
    clock[0] += 10
    third = held(tasks, "c", 40)
    gc.collect()
    assert [each() is not None for each in (first, second, third)] == [True, False, True]


def test_a_model_over_the_budget_is_kept_alone_with_its_own_results(clock):
    tasks = Background(100 * MB)
    other = held(tasks, "other", 40)
    clock[0] += 10
    large = held(tasks, "large", 500)
    small = tasks.ask(("large", "file"), 90 * MB, lambda _: np.zeros(1))
    assert small.done.wait(60)
    gc.collect()
    assert other() is None and large() is not None


def test_work_waits_for_room_while_the_others_are_in_use(clock):
    tasks, begun = Background(100 * MB), threading.Event()
    held(tasks, "a", 80)
    assert not tasks.ask(("b",), 80 * MB, lambda _: begun.set()).done.is_set()
    assert not begun.is_set()
    clock[0] += 10
    tasks.ask(("b",), 80 * MB, lambda _: begun.set())
    assert begun.wait(60)


def test_work_that_nobody_waits_for_is_stopped_and_old_results_are_dropped(clock):
    def endless(tick):
        while True:
            tick(0)
            threading.Event().wait(0.01)

    tasks = Background()
    old, task = held(tasks, "old", 1), tasks.ask(("a",), 0, endless)
    clock[0] += background.KEPT_SECONDS + 1
    held(tasks, "b", 1)
    assert task.done.wait(60)
    assert old() is None


def test_a_refusal_is_told_and_later_tried_again(clock):
    def refuse(_):
        raise ForestlabError("No memory.")

    tasks = Background()
    with pytest.raises(ForestlabError, match="No memory"):
        tasks.ask(("a",), 0, refuse, wait=True).result()
    clock[0] += 10
    assert tasks.ask(("a",), 0, lambda _: 1, wait=True).result() == 1
