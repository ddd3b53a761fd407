"""Answers with their uncertainty, as pure functions of finished runs. No choice is made on the test rows."""

from forestlab.conclusions.checks import baseline, oob_check
from forestlab.conclusions.classes import Threshold, choose_threshold, class_table, confusion_matrix, roc_curve
from forestlab.conclusions.features import METHODS, Features, Ranking, rank_features
from forestlab.conclusions.held_out import Part
from forestlab.conclusions.paired import Comparison, comparable_groups
from forestlab.conclusions.performance import estimates, residuals
from forestlab.conclusions.summary import Answer, Conclusions, conclude
from forestlab.conclusions.trees import EnoughTrees, enough_trees
from forestlab.conclusions.tuning import Tuning
from forestlab.conclusions.validation import along_time, footing
from forestlab.conclusions.verdict import Verdict, contenders

__all__ = [
    "METHODS",
    "Answer",
    "Comparison",
    "Conclusions",
    "EnoughTrees",
    "Features",
    "Part",
    "Ranking",
    "Threshold",
    "Tuning",
    "Verdict",
    "along_time",
    "baseline",
    "choose_threshold",
    "class_table",
    "comparable_groups",
    "conclude",
    "confusion_matrix",
    "contenders",
    "enough_trees",
    "estimates",
    "footing",
    "oob_check",
    "rank_features",
    "residuals",
    "roc_curve",
]
