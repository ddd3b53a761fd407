"""Answers with their uncertainty, as pure functions of finished runs. No choice is made on the test rows."""

from forestlab.conclusions.classes import Outcome, Threshold, choose_threshold, class_table, confusion_matrix, roc_curve
from forestlab.conclusions.features import METHODS, Agreement, Features, Ranking, rank_features
from forestlab.conclusions.held_out import Part
from forestlab.conclusions.needs import Need, Needs
from forestlab.conclusions.paired import Comparison, Difference, comparable_groups
from forestlab.conclusions.performance import Estimate, Residuals, estimates, residuals
from forestlab.conclusions.summary import Answer, Conclusions, conclude
from forestlab.conclusions.trees import EnoughTrees, default_tolerance, enough_trees
from forestlab.conclusions.tuning import Tuning
from forestlab.conclusions.validation import along_time, footing
from forestlab.conclusions.verdict import Baseline, OobCheck, Verdict, baseline, compare_runs, contenders, oob_check

__all__ = [
    "METHODS",
    "Agreement",
    "Answer",
    "Baseline",
    "Comparison",
    "Conclusions",
    "Difference",
    "EnoughTrees",
    "Estimate",
    "Features",
    "Need",
    "Needs",
    "OobCheck",
    "Outcome",
    "Part",
    "Ranking",
    "Residuals",
    "Threshold",
    "Tuning",
    "Verdict",
    "along_time",
    "baseline",
    "choose_threshold",
    "class_table",
    "comparable_groups",
    "compare_runs",
    "conclude",
    "confusion_matrix",
    "contenders",
    "default_tolerance",
    "enough_trees",
    "estimates",
    "footing",
    "oob_check",
    "rank_features",
    "residuals",
    "roc_curve",
]
