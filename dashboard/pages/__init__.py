"""The pages, in the order of the navigation. To add one, write a module with a `PAGE` and list it here."""

from . import effects, features, learn, new, overview, predict, run, runs, trajectories, tuning, verdict

PAGES = (
    overview.PAGE,
    runs.PAGE,
    trajectories.PAGE,
    tuning.PAGE,
    features.PAGE,
    effects.PAGE,
    verdict.PAGE,
    predict.PAGE,
    run.PAGE,
    learn.PAGE,
    new.PAGE,
)
