"""Studies: what the scripts in `forestlab.experiments` write to, and the list of those scripts."""

from collections.abc import Mapping

# Each study and the question that it answers, in the order in which they build on each other.
STUDIES: Mapping[str, str] = {
    "tree-variance": "Why is one tree not enough?",
    "bootstrap": "What does resampling tell us?",
    "boundaries": "What does averaging do to a boundary?",
    "convergence": "When do more trees stop paying?",
    "variance-floor": "Why does averaging hit a floor?",
    "decorrelation": "What does a smaller m buy?",
    "noise-features": "What if most features are noise?",
    "importance": "Which importances can be trusted?",
    "pruning": "Do trees need pruning?",
    "dependent-rows": "When does OOB error lie?",
    "regression": "Where does a forest lose to a line?",
    "breast-cancer": "Do blind choices hold up on real data?",
}
DEMO = ("regression", "breast-cancer")  # the dashboard opens on the last
