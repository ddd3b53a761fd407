"""Decision regions of a full tree, a shallow tree, bagging and a forest, as trees are added."""

import pandas as pd
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split

import forestlab as fl

SIZES = (1, 3, 10, 30, 100, 200)


def run(study: fl.Study) -> None:
    X, y = make_moons(300, noise=0.3, random_state=42)
    # With two features, m = 1 is the only forest that is not bagging.
    study.sweep("moons", fl.frame(X, y), "y", m=1, test_size=0.3, stratify=False)

    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=42)
    models = {
        "tree": fl.grow(X_train, y_train, "tree", engine=study.tree_engine),
        "tree depth=5": fl.grow(X_train, y_train, "tree", max_depth=5, engine=study.tree_engine),
        "bagging": fl.grow(X_train, y_train, "bagging", engine=study.engine),
        "forest": fl.grow(X_train, y_train, "forest", engine=study.engine),
    }
    regions, errors = [], []
    for name, model in models.items():
        for trees in (size for size in SIZES if size <= model.settings.trees):
            regions.append(model.regions(X, trees).assign(model=name, trees=trees))
            train = (model.predict(X_train, trees) != y_train).mean()
            test = (model.predict(X_test, trees) != y_test).mean()
            errors.append({"model": name, "trees": trees, "train_error": train, "test_error": test})
    table = pd.DataFrame(errors).set_index(["model", "trees"])
    study.log(regions=pd.concat(regions), errors=table)

    error = table["test_error"]
    study.say(
        f"One full tree carves out a box for every stray point: it makes no training error, and misses "
        f"{error['tree', 1]:.1%} of the test rows ({error['tree depth=5', 1]:.1%} when stopped at depth 5).",
        f"Averaging fades the boxes that few trees share, and bagging's test error is {error['bagging', 10]:.1%} with "
        f"10 trees, {error['bagging', 100]:.1%} with 100 and {error['bagging', 200]:.1%} with 200.",
        f"A forest of 100 has {error['forest', 100]:.1%}: with two features it has little to decorrelate, and one "
        f"test row is worth {100 / len(y_test):.1f} points.",
    )


if __name__ == "__main__":
    fl.main(run)
