"""Training, test and OOB error against the number of trees, and what each further tree gains."""

from sklearn.datasets import make_classification

import forestlab as fl


def run(study: fl.Study) -> None:
    X, y = make_classification(600, 15, n_informative=8, n_redundant=3, random_state=42)
    result = study.sweep(
        "bagging", fl.frame(X, y), "y", models="tree,bagging", test_size=0.3, stratify=False, repeats=5
    )
    tree, bagging = result.runs

    # One fit holds every smaller B. Repeat 0 is the one that uses the seed itself.
    curves = bagging.table("curves")
    first = curves[curves["repeat"] == 0].set_index("trees")
    study.log(
        oob_error_50=first["oob_error"][50],
        oob_error_200=first["oob_error"][200],
        test_error_50=first["test_error"][50],
        test_error_200=first["test_error"][200],
        oob_gain_50_to_200=first["oob_error"][50] - first["oob_error"][200],
    )

    mean = curves.groupby("trees")[["train_error", "test_error", "oob_error"]].mean()
    mean["gain"] = -mean["oob_error"].diff()
    oob, enough = mean["oob_error"], result.conclusions.trees[bagging.run_id].enough
    rises = (first["oob_error"].diff() > 0).sum()
    study.log(errors=mean, tree_test_error=tree.metrics["test_error"], enough_trees=enough, rises=rises)
    study.say(
        f"Bagging's OOB error is {oob[10]:.1%} with 10 trees, {oob[50]:.1%} with 50 and {oob[200]:.1%} with 200: "
        f"about {enough} come within half a point of the limit.",
        f"Its test error ends at {mean['test_error'][200]:.1%}, against {tree.metrics['test_error']:.1%} for one tree, "
        f"while its training error of {mean['train_error'][200]:.1%} says nothing about either.",
        f"More trees help on average, not at every step: one seed's curve rises {rises} times on the way, so never "
        "pick the B at a curve's lowest point.",
    )


if __name__ == "__main__":
    fl.main(run)
