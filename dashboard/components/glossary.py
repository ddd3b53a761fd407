"""One line of help for each term of art, attached wherever a caption, label or column heading uses it."""

import re
import secrets

from markupsafe import Markup, escape

TERMS = {
    "OOB coverage": "The share of training rows that at least one tree has left out so far. Only those are scored.",
    "OOB permutation": "How much the trees' error on their out-of-bag rows rises when a feature is shuffled.",
    "OOB": "Out of bag: each training row is scored only by the trees that never saw it, so no test row is used up.",
    "test permutation": "How much the whole model's test error rises when a feature is shuffled.",
    "MDI-oob": "Impurity decrease measured on out-of-bag rows, which removes MDI's bias. It can be negative.",
    "MDI": "Mean decrease in impurity on training rows. It favours features with many distinct values.",
    "minimal depth": "How near the root a feature is first split on, averaged over trees. Lower matters more.",
    "bagging": "An ensemble whose trees may split on any feature: a forest with m = p.",
    "tolerance": "How much more error than an endless forest's you accept, in return for fewer trees.",
    "marginal gain": "How much error one more step in the number of trees removes.",
    "tied": "Not distinguishable from the best by a paired test on out-of-bag rows.",
    "strength": "The mean margin by which the trees' votes favour the true class over the best wrong one.",
    "correlation": "How much two things move together, from −1 to 1. Trees that err together gain less from averaging.",
    "similarity": "The mean correlation (or agreement, with many classes) of two trees' test predictions.",
    "bound": "Breiman's loose upper limit on the error, from the trees' strength and correlation.",
    "Brier": "The mean squared error of the predicted probabilities. Lower is better.",
    "precision": "Of the rows predicted to be in a class, the share that are.",
    "recall": "Of the rows in a class, the share that were found.",
    "F1": "The harmonic mean of precision and recall.",
    "AUC": "The chance that a random positive row scores above a random negative one. 0.5 is guessing.",
    "ROC": "Recall against the false-positive rate, as the threshold moves from 1 to 0.",
    "RMSE": "Root mean squared error, in the target's own units.",
    "MSE": "Mean squared error, in the target's units squared.",
    "MAE": "Mean absolute error, in the target's own units.",
    "R²": "The share of the target's variance that the model explains. 0 is guessing the mean.",
    "residual": "The actual value minus the predicted one.",
    "baseline": "Always guessing the commonest class, or the mean, of the training rows.",
    "threshold": "The probability above which a row is called positive.",
    "repeats": "Fits of the same configuration with different seeds.",
    "p-value": "The chance of a gap at least this large if the models were equally good, corrected for the many pairs.",
    "Spearman": "The correlation of two rankings: 1 when they agree, 0 when they are unrelated.",
    "ccp_alpha": "The price of a leaf in cost-complexity pruning. A higher one gives a smaller tree.",
    "features per split": "m: how many features, drawn at random, each split may choose from.",
}
_HELP = {term.lower(): text for term, text in TERMS.items()}
_PATTERN = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, sorted(TERMS, key=len, reverse=True)))})(?![\w-])", re.I)
_TERM = Markup('<span class="term" id="{0}" tabindex="0" aria-description="{1}">{2}</span>')


class Glossary:
    """Marks terms in text, and keeps the help of each by its element's id."""

    def __init__(self) -> None:
        self.marked: dict[str, str] = {}

    def explain(self, text: str) -> Markup:
        """`text` as HTML, with the first use of each known term marked."""
        unexplained = dict(_HELP)
        pieces = []
        for index, piece in enumerate(_PATTERN.split(text)):
            line = unexplained.pop(piece.lower(), None) if index % 2 else None
            pieces.append(self._mark(piece, line) if line else escape(piece))
        return Markup().join(pieces)

    def _mark(self, term: str, line: str) -> Markup:
        # Never the same id twice, since a tooltip holds on to the element that it first found.
        element = f"term-{secrets.token_hex(6)}"
        self.marked[element] = line
        return _TERM.format(element, line, term)
