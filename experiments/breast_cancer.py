"""A whole analysis on real data: every choice is made on OOB error, and the test rows are opened last."""

import pandas as pd

import forestlab as fl

COST_OF_A_MISS = 5  # in false alarms


def run(study: fl.Study, m: str = "1..30", trees: int = 200) -> None:
    # One blind sweep serves the first three parts: its curves hold every B, and its grid every m.
    blind = study.sweep(
        "blind",
        "breast_cancer",
        name="breast cancer",
        m=m,
        trees=trees,
        positive="malignant",
        cost_ratio=COST_OF_A_MISS,
        blind=True,
    )
    details, found = blind.sweep.details, blind.conclusions
    runs = {run.name: run for run in blind.runs}
    chosen, bagging = blind.recommended or runs["bagging"], runs["bagging"]
    study.log(train_rows=details.n_train, test_rows=details.n_test, features=len(details.features))

    # 1. How many trees?
    enough = found.trees[chosen.run_id]
    study.log(enough_trees=enough.enough, enough_trees_bagging=found.trees[bagging.run_id].enough)
    study.say(enough.sentence)

    # 2. Which m?
    study.log(m=chosen.settings.m)
    study.say(found.tuning["m"].sentence)

    # 3. Which features?
    study.say(found.features.sentence)

    # 4. The verdict. The reveal writes the recommendation down before it computes any test result.
    verdict = study.main = study.reveal("verdict", blind)
    runs = {run.name: run for run in verdict.runs}
    final = runs[chosen.name]
    scores = ["oob_error", "test_error", "test_accuracy", "test_precision", "test_recall", "test_f1"]
    study.log(
        verdict=pd.DataFrame({name: runs[name].metrics for name in ("tree", "bagging", final.name)})
        .T[scores]
        .rename_axis("model")
    )
    judged = verdict.conclusions
    study.say(*(part.sentence for part in (judged.verdict, judged.verdict.oob_check, judged.threshold) if part))

    # What would five features cost? The ranking that picks them is the blind one, as it uses OOB rows alone.
    five = study.rerun("five features", final, top_features=5)
    study.say(*(answer.sentence for answer in five.answers if answer.topic == "selection"))

    # And what would a look at the test rows have changed?
    peeked = min(verdict.runs, key=lambda run: run.metrics["test_error"])
    regret = final.metrics["test_error"] - peeked.metrics["test_error"]
    study.log(test_error=final.metrics["test_error"], best_test_error=peeked.metrics["test_error"])
    gain = f"{regret * details.n_test:.1f} of {details.n_test} rows ({peeked.name})" if regret > 1e-9 else "nothing"
    study.say(f"Choosing on the test rows would have gained {gain}, and spoiled them as an honest check.")


if __name__ == "__main__":
    fl.main(run)
