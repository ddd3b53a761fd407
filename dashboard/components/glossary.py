"""One line of help for each term of art, attached wherever a caption, label or column heading uses it."""

import re
import secrets

from markupsafe import Markup, escape

from forestlab.metrics import METRICS
from forestlab.parameters import SETTINGS

TERMS = {
    **{metric.label: metric.help for metric in METRICS.values() if metric.name not in ("error", "accuracy")},
    "ccp_alpha": SETTINGS["ccp_alpha"].help,
    SETTINGS["m"].label: SETTINGS["m"].help,
    "OOB coverage": "The share of training rows that at least one tree has left out so far. Only those are scored.",
    "OOB permutation": "How much the trees' error on their out-of-bag rows rises when a feature is shuffled.",
    "OOB": "Out of bag: each training row is scored only by the trees that never saw it, so no test row is used up.",
    "forward permutation": "How much the trees' error on a later period rises when a feature is shuffled.",
    "forward": "Forward validation: later periods of the training rows, each scored by trees grown on all before it.",
    "SHAP value": "What one feature adds to one row's prediction. With the average, they add up to it.",
    "last known value": "The forecast that takes no model: the target stays where it was when training ended.",
    "blocks of time": "Neighbouring rows err alike, so whole stretches stand in for independent observations.",
    "test permutation": "How much the whole model's test error rises when a feature is shuffled.",
    "MDI-oob": "Impurity decrease measured on out-of-bag rows, which removes MDI's bias. It can be negative.",
    "MDI": "Mean decrease in impurity on training rows. It favours features with many distinct values.",
    "minimal depth": "How near the root a feature is first split on, averaged over trees. Lower matters more.",
    "partial dependence": "The mean prediction when every row gets this value of the feature and keeps its others.",
    "accumulated local effects": "Small steps in a feature, each taken only by the rows near it, and added up.",
    "bagging": "An ensemble whose trees may split on any feature: a forest with m = p.",
    "tolerance": "How much more error than an endless forest's you accept, in return for fewer trees.",
    "marginal gain": "How much error one more step in the number of trees removes.",
    "tied": "Not distinguishable from the best by a paired test on held-out training rows.",
    "strength": "The mean margin by which the trees' votes favour the true class over the best wrong one.",
    "correlation": "How much two things move together, from −1 to 1. Trees that err together gain less from averaging.",
    "similarity": "The mean correlation (or agreement, with many classes) of two trees' test predictions.",
    "bound": "Breiman's loose upper limit on the error, from the trees' strength and correlation.",
    "ROC": "Recall against the false-positive rate, as the threshold moves from 1 to 0.",
    "residual": "The actual value minus the predicted one.",
    "baseline": "Always guessing the commonest class, or the mean, of the training rows.",
    "threshold": "The probability above which a row is called positive.",
    "repeats": "Fits of the same configuration with different seeds.",
    "p-value": "The chance of a gap at least this large if the models were equally good, corrected for the many pairs.",
    "Spearman": "The correlation of two rankings: 1 when they agree, 0 when they are unrelated.",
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
