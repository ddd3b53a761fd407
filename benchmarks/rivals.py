"""Are the linear model and boosting as good as a careful analyst's, and what do they cost?

python -m benchmarks.rivals --data FOLDER [--tables ames,adult] [--split-seeds 1,2,3] [--no-analyst]

FOLDER holds `clean/` and `raw/`. The analyst searches a grid by cross-validation, and refits on all training rows.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from forestlab.data.loading import load
from forestlab.measure.scores import score
from forestlab.parameters import Settings
from forestlab.rivals import fit_rival
from forestlab.rivals.fitted import LARGE, one_thread, outputs
from forestlab.sweeps.inputs import SweepInputs
from forestlab.sweeps.spec import make_spec

TABLES = {
    "breast_cancer": ("breast_cancer", None),
    "sonar": ("clean/sonar.csv", "Class"),
    "diabetes": ("clean/diabetes.csv", "diabetes"),
    "soybean": ("clean/soybean.csv", "Class"),
    "khan": ("clean/khan.csv", "tumour"),
    "titanic": ("raw/titanic_train.csv", "Survived"),
    "ames": ("raw/ames_train.csv", "SalePrice"),
    "wagepan": ("clean/wagepan.csv", "lwage"),
    "spam": ("clean/spam_esl_train.csv", "type"),
    "adult": ("raw/adult.data", "column_15"),
    "california": ("clean/california_housing.csv", "MedHouseVal"),
    "diamonds": ("clean/diamonds.csv", "price"),
    "letters": ("clean/letters.csv", "lettr"),
}


def analyst(model, training):
    classes, text, large = training.n_classes, training.levels > 0, len(training.y) >= LARGE
    if model == "linear":
        numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
        columns = [("numbers", numbers, ~text), ("text", OneHotEncoder(handle_unknown="ignore"), text)]
        last = LogisticRegression(max_iter=300) if classes else Ridge()
        estimator = Pipeline([("prepare", ColumnTransformer(columns)), ("model", last)])
        grid = {"model__C" if classes else "model__alpha": np.logspace(-2, 3, 6)}
    else:
        kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        estimator = kind(categorical_features=text, max_iter=1000, early_stopping=large, random_state=0)
        if large:
            return estimator.fit(training.X, training.y)
        grid = {"max_leaf_nodes": [6, 31], "max_iter": [40, 150]}
    scoring = "neg_log_loss" if classes else "neg_mean_squared_error"
    search = GridSearchCV(estimator, grid, scoring=scoring, cv=training.folds(5, 0)[: 1 if large else 3])
    return search.fit(training.X, training.y)


def figure(inputs, output):
    """RMSE, AUC for two classes, and else accuracy."""
    scale = 1 if inputs.n_classes else inputs.profile.target_column.scale
    name = {0: "rmse", 2: "auc"}.get(inputs.n_classes, "accuracy")
    return name, score(inputs.dataset.y[inputs.first_split.test] * scale, output * scale, positive=None)[name]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", default=",".join(TABLES))
    parser.add_argument("--split-seeds", default="42")
    parser.add_argument("--no-analyst", action="store_true")
    args = parser.parse_args()
    print(f"{'table':14}{'model':10}{'metric':10}{'ours':>9}{'analyst':>9}{'behind':>8}{'CPU s':>7}")
    for table in args.tables.split(","):
        file, target = TABLES[table]
        dataset = load(args.data / file if target else file, target=target)
        splits = [SweepInputs(make_spec({"split_seed": seed}), dataset) for seed in args.split_seeds.split(",")]
        for model in ("linear", "boosting"):
            found = []
            for inputs in splits:
                fold, started = inputs.fold(0), time.process_time()
                rival = fit_rival(fold.training, Settings(model=model, m=len(inputs.features)), inputs.spec.split_seed)
                metric, ours = figure(inputs, rival(fold.X_test))
                seconds, theirs = time.process_time() - started, np.nan
                if not args.no_analyst:
                    with one_thread(), warnings.catch_warnings(action="ignore"):
                        _, theirs = figure(inputs, outputs(analyst(model, fold.training), fold.X_test))
                found.append((ours, theirs, seconds))
            ours, theirs, seconds = np.mean(found, axis=0)
            behind = (ours / theirs - 1) * (1 if metric == "rmse" else -1)
            print(f"{table:14}{model:10}{metric:10}{ours:9.5g}{theirs:9.5g}{behind:8.1%}{seconds:7.2f}", rival.chosen)


if __name__ == "__main__":
    main()
