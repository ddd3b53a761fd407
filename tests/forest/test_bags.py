"""Both engines on bags that they did not draw."""

import pickle

import numpy as np
import pytest

from forestlab.forest import TrainingSet, predict
from tests.forest.models import batches, fit, path, problem, trees

GROUP = np.arange(160) // 40
BY_GROUP = np.array([[1, 0, 2, 0], [0, 3, 1, 0], [1, 1, 0, 0]], np.uint8)
pytestmark = pytest.mark.parametrize("engine", ["native", "sklearn"])


def by_hand(settings, streams):
    return BY_GROUP[: len(streams), GROUP]


def with_bags(training, bags):
    grouped = TrainingSet(training.X, training.y, training.n_classes, groups=GROUP)
    grouped.bags = bags or grouped.bags
    return grouped


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_tree_learns_from_its_bag_and_votes_on_the_other_groups(engine, n_classes):
    plain, *test = problem(n_classes)
    training = with_bags(plain, by_hand)
    targets = np.eye(3)[plain.y.astype(int)] if n_classes else plain.y[:, None]
    votes = []
    for tree, bag in zip(trees(training, engine=engine, trees=3, m=2), BY_GROUP[:, GROUP], strict=True):
        assert np.array_equal(tree.in_bag, bag)
        assert (tree.weight[0], tree.samples[0]) == (bag.sum(), 80)
        assert tree.value[0] == pytest.approx(np.average(targets, axis=0, weights=bag))
        values = np.array([tree.value[path(tree, row)[-1]] for row in plain.X])
        assert values[bag > 0] == pytest.approx(targets[bag > 0])
        votes.append(np.where(bag[:, None], np.nan, values))
    assert fit(training, *test, engine=engine, trees=3, m=2).oob == pytest.approx(np.nanmean(votes, axis=0))


def test_classes_are_balanced_inside_the_bag(engine):
    training = with_bags(problem(3)[0], by_hand)
    for tree in trees(training, engine=engine, trees=3, class_weight="balanced"):
        assert tree.value[0] == pytest.approx(1 / 3)
        assert tree.weight[0] == pytest.approx(tree.in_bag.sum())


def test_drawn_groups_are_the_same_in_any_batch_and_process(engine):
    training = with_bags(problem(2)[0], None)
    grown = batches(pickle.loads(pickle.dumps(training)), engine=engine, trees=55)
    in_bag = np.concatenate([batch.in_bag for batch in grown])
    assert np.array_equal(in_bag, in_bag[:, ::40][:, GROUP])
    assert np.array_equal(in_bag[:52], [tree.in_bag for tree in trees(training, trees=52)])
    assert not np.array_equal(in_bag[:5], in_bag[50:])


def test_a_single_tree_takes_every_row(engine):
    plain, X_test, _ = problem(2)
    options = {"engine": engine, "model": "tree", "trees": 1}
    found, expected = (predict(batches(each, **options), X_test) for each in (with_bags(plain, by_hand), plain))
    assert np.array_equal(found, expected)
