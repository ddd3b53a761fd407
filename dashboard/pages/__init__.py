"""The pages, by the question that they answer. To add one, write a module with a `PAGE` and list it here."""

from ..frame.sweep_parts import HOW_WELL, WHAT_DRIVES, WHICH_SETTINGS
from . import effects, features, learn, new, overview, predict, run, runs, trajectories, tuning, verdict

NAVIGATION = (
    ("", [overview.PAGE]),
    (HOW_WELL, [verdict.PAGE, predict.PAGE]),
    (WHAT_DRIVES, [features.PAGE, effects.PAGE]),
    (WHICH_SETTINGS, [trajectories.PAGE, tuning.PAGE]),
    ("What was run?", [runs.PAGE, run.PAGE]),
    ("", [learn.PAGE]),
)
LISTED = tuple(page for _, pages in NAVIGATION for page in pages)
PAGES = (*LISTED, new.PAGE)
