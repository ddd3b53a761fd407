"""Answers with their uncertainty, as pure functions of finished runs. Every choice is made on OOB data alone."""

from experiments.conclusions.agreement import Agreement
from experiments.conclusions.classes import class_report, confusion_matrix, roc_curve
from experiments.conclusions.features import METHODS, Features, rank_features
from experiments.conclusions.groups import comparable_groups
from experiments.conclusions.intervals import Estimate, estimates
from experiments.conclusions.paired import Comparison, Difference
from experiments.conclusions.ranking import Ranking
from experiments.conclusions.residuals import Residuals, residuals
from experiments.conclusions.summary import Answer, Conclusions, conclude
from experiments.conclusions.tables import Part
from experiments.conclusions.threshold import Outcome, Threshold, choose_threshold
from experiments.conclusions.trees import EnoughTrees, default_tolerance, enough_trees
from experiments.conclusions.tuning import Tuning, best_setting, tuning_slices
from experiments.conclusions.verdict import Baseline, OobCheck, Verdict, baseline, compare_runs, contenders, oob_check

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
    "OobCheck",
    "Outcome",
    "Part",
    "Ranking",
    "Residuals",
    "Threshold",
    "Tuning",
    "Verdict",
    "baseline",
    "best_setting",
    "choose_threshold",
    "class_report",
    "comparable_groups",
    "compare_runs",
    "conclude",
    "confusion_matrix",
    "contenders",
    "default_tolerance",
    "enough_trees",
    "estimates",
    "oob_check",
    "rank_features",
    "residuals",
    "roc_curve",
    "tuning_slices",
]
