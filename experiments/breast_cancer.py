"""A whole analysis on real data: every choice is made on OOB error, and the test rows stay sealed until a reveal."""

from typing import Any

import forestlab as fl

COST_OF_A_MISS = 5  # in false alarms
BLIND: dict[str, Any] = {"positive": "malignant", "cost_ratio": COST_OF_A_MISS, "blind": True}


def run(study: fl.Study, m: str = "1..30", trees: int = 200, choose_trees: bool = True, reveal: bool = False) -> None:
    """Without `choose_trees`, all the `trees` are kept, and one sweep serves the first three parts."""
    # 1. How many trees? The rest goes on with as many as both bagging and the forest need.
    if choose_trees:
        first = study.sweep("trees", "breast_cancer", models="bagging,forest", m="sqrt", trees=trees, **BLIND)
        trees = max(each.enough or trees for each in first.conclusions.trees.values())
    blind = study.main = study.sweep("blind", "breast_cancer", name="breast cancer", m=m, trees=trees, **BLIND)
    details, found = blind.sweep.details, blind.conclusions
    bagging = next(run for run in blind.runs if run.settings.model == "bagging")
    chosen = blind.recommended or bagging
    study.log(train_rows=details.n_train, test_rows=details.n_test, features=len(details.features))
    if choose_trees:
        of_bagging, of_forest = (first.conclusions.trees[run.run_id] for run in first.runs)
        more = max(of_bagging, of_forest, key=lambda each: each.enough or 0)
        study.say(f"{more.sentence} The rest of the analysis uses B = {trees:,}.")
    else:
        of_bagging, of_forest = found.trees[bagging.run_id], found.trees[chosen.run_id]
        study.say(of_forest.sentence)
    study.log(enough_trees=of_forest.enough, enough_trees_bagging=of_bagging.enough)

    # 2. Which m? The very least error is partly luck, so it is shown beside the values that tie.
    tuning = found.tuning["m"]
    least = min(tuning.runs, key=lambda run: run.metrics["oob_error"])
    study.log(m=chosen.settings.m)
    study.say(
        f"{tuning.sentence} The least OOB error, {least.metrics['oob_error']:.1%}, is at m = {least.settings.m}, "
        f"which is {'' if tuning.is_tied(least) else 'not '}among those that tie."
    )

    # 3. Which features?
    study.say(found.features.sentence)
    if not reveal:
        return

    # 4. The verdict. The reveal writes the recommendation down before it computes any test result.
    verdict = study.main = study.reveal("verdict", blind)
    final = next(run for run in verdict.runs if run.settings == chosen.settings)
    study.judge(verdict, final)

    # What would five features cost? The ranking that picks them is the blind one, as it uses OOB rows alone.
    five = study.rerun("five features", final, top_features=5)
    study.say(*(answer.sentence for answer in five.answers if answer.topic == "selection"))


if __name__ == "__main__":
    fl.main(run)
