"""Which column, if any, names the patient, customer or device that several rows are about."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forestlab.arrays import Floats
from forestlab.data.copies import Copies
from forestlab.data.dataset import Dataset
from forestlab.data.encoding import seems_whole
from forestlab.data.keys import MOST_CANDIDATES, MOST_MISSING, MOST_MISSING_IF_SURE, TRIVIAL, Codes, Grouping, Keys
from forestlab.data.splitting import FEWEST_GROUPS
from forestlab.data.values import name_words, suggests
from forestlab.io.cells import Text
from forestlab.profile import Validation
from forestlab.wording import listed

# Each plural, and the words that mean it.
_NOUNS = {
    "patients": "patient|pat|pt|mrn|paciente|patienten",
    "subjects": "subject|subj|sujeto|sujet|proband|probanden",
    "participants": "participant|participante|teilnehmer",
    "respondents": "respondent|encuestado",
    "people": "person|persona|personne|personen",
    "customers": "customer|cust|cliente|kunde|kunden",
    "clients": "client",
    "users": "user|usuario|utilisateur|benutzer|nutzer",
    "members": "member|socio|mitglied|mitglieds",
    "employees": "employee|emp|worker|empleado|mitarbeiter",
    "students": "student|pupil|alumno|estudiante|schuler",
    "children": "child",
    "households": "household|hh|hogar|haushalt|haushalts",
    "families": "family|familia",
    "accounts": "account|acct|cuenta|konto",
    "players": "player|athlete|jugador|spieler",
    "speakers": "speaker|hablante",
    "donors": "donor|donante",
    "animals": "animal|mouse|rat|cow",
    "devices": "device|dispositivo|gerat|gerate",
    "machines": "machine|maquina|maschine|maschinen",
}
_MEANING = {word: noun for noun, words in _NOUNS.items() for word in words.split("|")}
# Alone, these are as often a count, a kind or a measurement.
_NEED_AN_ID = {"pat", "pt", "hh", "emp", "child", "household", "hogar", "haushalt", "family", "familia", "animal"}
_ID_WORDS = (
    *("id", "uid", "uuid", "guid", "key", "code", "number", "num", "no", "nr", "nbr", "name", "#", "ref", "identifier"),
    *("identificador", "cve", "clave", "codigo", "folio", "numero", "nombre", "nummer"),
)
_COUNTING = ("num", "no", "number", "numero", "nombre")  # before a noun, they count it

MANY_GROUPS = 15  # with fewer, only a name tells an entity from a category
MOST_WITNESSES = 200
SAMPLED_GROUPS = 400
PAIRS_A_GROUP = 5
CONSTANT = 0.01  # the share of pairs within a group that may differ all the same, as slips
ALIKE = 0.2  # squared differences within a group, as a share of those between neighbouring groups
RELATED = 0.7
UNORDERED = 0.25  # squared differences between neighbouring groups, as a share of those between any two rows
SORTED_CELLS = 4_000_000


def noun_of(name: str) -> str:
    """Such as "patients" for patient, PatientID or id_paciente, and nothing for patient_age."""
    words = [word for word in name_words(name).split() if word not in ("de", "del")]
    named = [word for word in words if word not in _ID_WORDS]
    if len(named) != 1 or (words[0] in _COUNTING and words[1:]):
        return ""
    (word,) = named
    if word in _MEANING:
        return "" if word in _NEED_AN_ID and not words[1:] else _MEANING[word]
    stems = (word.removesuffix(ending) for ending in _ID_WORDS)
    return next((_MEANING[stem] for stem in stems if stem in _MEANING), "")


def grouping(name: str, labels: Text, why: str) -> Grouping:
    noun, rows = noun_of(name), len(labels.codes) - labels.missing
    reason = f"The {rows:,} rows belong to {len(labels.distinct):,} {noun or 'groups'} in {name!r}{why}."
    return Grouping(Validation(kind="groups", column=name, reason=reason, noun=noun), labels)


class Likeness(NamedTuple):
    """What the rows of a group have in common, beyond what they share with the groups next to it in order."""

    constant: list[str]
    fingerprint: bool  # one of those has about a value for each group
    alike: float  # the share of the other features that are constant or nearly so
    related: bool  # the target, or half of the features, differ less within a group


def find_entity(dataset: Dataset, keys: Keys, copies: Copies) -> Grouping | None:
    """A name counts for more than a shape. Rows that are alike because they are copies prove nothing."""
    for name, known in keys.stored.groups.items():
        if not keys.has(name) and (labels := keys.labels(name)):
            return Grouping(known.validation, labels)
    return _by_name(dataset, keys, copies) or _by_shape(dataset, keys, copies)


def _can_group(sizes: Codes, rows: int, fewest: int, missing: float = MOST_MISSING) -> bool:
    known = sizes.sum()
    if len(sizes) < fewest or known < (1 - missing) * rows:
        return False
    return bool(sizes.max() <= 0.6 * known and known - len(sizes) >= max(TRIVIAL * known, 3))


def _by_name(dataset: Dataset, keys: Keys, copies: Copies) -> Grouping | None:
    found = []
    features = (column.name for column in dataset.profile.features if column.role != "date")
    for name in (*features, *keys.left_out):
        noun, is_id = noun_of(name), suggests(name, "identifier")
        if not (noun or is_id) or not keys.has(name) or not keys.repeats(name) or not (labels := keys.labels(name)):
            continue
        sample, groups = labels.sample(), len(labels.distinct)
        numbered = all(any(map(str.isdigit, label)) for label in sample)
        fractions = any(label.replace(".", "", 1).lstrip("-").isdigit() and "." in label for label in sample)
        fewest = FEWEST_GROUPS if noun and (is_id or numbered) else MANY_GROUPS
        missing = MOST_MISSING_IF_SURE if noun else MOST_MISSING
        if fractions or not _can_group(labels.counts, len(labels.codes), fewest, missing):
            continue
        # The ID of something unknown may be a category's code, so it takes small groups whose rows are related.
        if not noun and name_words(name) not in ("id", "uid", "uuid", "guid", "identifier", "identificador"):
            if suggests(name, "category") or groups**2 < len(labels.codes) / 4:
                continue
            if not _likeness(dataset, name, labels.codes, copies).related:
                continue
        # Of nested entities, the larger keeps the smaller whole too.
        found.append(((not noun, groups, name), grouping(name, labels, ", which is named like an identifier")))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _by_shape(dataset: Dataset, keys: Keys, copies: Copies) -> Grouping | None:
    found: list[tuple[tuple[float, int, int], str, Likeness]] = []
    for name, codes in _repeating(dataset, keys, copies):
        likeness, groups = _likeness(dataset, name, codes, copies), codes.max() + 1
        # A town has a region and a population too, so constants alone count only for many small groups.
        small = groups**2 >= len(codes) and not suggests(name, "category")
        if likeness.alike >= 0.5 or (small and (len(likeness.constant) > 1 or likeness.fingerprint)):
            found.append(((-likeness.alike, -len(likeness.constant), len(found)), name, likeness))
    if not found:
        return None
    _, name, likeness = min(found)
    labels = keys.labels(name)
    constant = f"{listed(likeness.constant, 3)} {'never change' if likeness.constant[1:] else 'never changes'}"
    why = f", within which {constant if likeness.constant else 'the rows are nearly alike'}"
    return grouping(name, labels, why) if labels else None


def _repeating(dataset: Dataset, keys: Keys, copies: Copies) -> Iterator[tuple[str, Codes]]:
    """Columns of labels or whole numbers with many values, most of which repeat. The likeliest come first."""
    rows = len(dataset.y)
    for name in keys.left_out[:MOST_CANDIDATES]:
        if name in keys.dates or suggests(name, "measure") or not keys.repeats(name):
            continue
        labels = keys.labels(name)
        if labels and _can_group(labels.counts, rows, MANY_GROUPS) and _shared(labels.codes[copies.distinct]):
            yield name, labels.codes
    features, X = dataset.profile.features, dataset.X
    whole = np.flatnonzero(seems_whole(X))
    ranked = []
    for block in np.array_split(whole, len(whole) * rows // SORTED_CELLS + 1):
        ordered = np.sort(X[:, block].T, axis=1)
        steps = ordered[:, 1:] > ordered[:, :-1]
        values, alone = steps.sum(axis=1) + 1, (steps[:, 1:] & steps[:, :-1]).sum(axis=1)
        for at in np.flatnonzero((values >= MANY_GROUPS) & (alone <= rows / 3)):
            column = features[block[at]]
            if column.role != "date" and not (ordered[at] % 1 > 0).any():
                ranked.append((not column.levels, alone[at] / values[at], column.name, block[at]))
    likeliest = (each for each in sorted(ranked) if not suggests(each[2], "measure"))
    for *_, name, index in islice(likeliest, MOST_CANDIDATES):
        codes = pd.factorize(X[:, index], sort=True)[0]
        if _can_group(np.bincount(codes + 1)[1:], rows, MANY_GROUPS) and _shared(codes[copies.distinct]):
            yield name, codes


def _shared(codes: Codes) -> bool:
    """Whether two rows in three have another of their group."""
    sizes = np.bincount(codes + 1)[1:]
    return bool(np.count_nonzero(sizes == 1) <= sizes.sum() / 3)


def _likeness(dataset: Dataset, name: str, codes: Codes, copies: Copies) -> Likeness:
    """Compare two rows of one group with two of neighbouring groups.

    Neighbouring IDs are strangers. Neighbouring values of a measurement are not, so what merely follows it, as an age
    band follows age, is no evidence.
    """
    distinct = copies.distinct
    stride = max((codes.max() + 1) * 2 // SAMPLED_GROUPS, 2)
    rows = distinct[(codes[distinct] >= 0) & (codes[distinct] % stride < 2)]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    rows = rows[np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows]) <= PAIRS_A_GROUP]
    step = np.diff(codes[rows])
    within, across = step == 0, step == 1
    features = dataset.profile.features
    others = sorted((c.name, index) for index, c in enumerate(features) if c.name != name)
    witnesses = np.array([index for _, index in others[:: len(others) // MOST_WITNESSES + 1]], np.intp)
    if not (within.any() and across.any()):
        return Likeness([], False, 0.0, False)
    table = pd.DataFrame(np.column_stack([dataset.X[np.ix_(rows, witnesses)], dataset.y[rows]]))
    ranks = table.rank(na_option="top").to_numpy()
    gaps: Floats = np.diff(ranks, axis=0) ** 2
    inside, between = gaps[within].mean(axis=0), gaps[across].mean(axis=0)
    if dataset.profile.classes and len(dataset.profile.classes) ** 2 <= np.count_nonzero(step):
        # What only tells the classes apart does not single a group out.
        own = ranks - pd.DataFrame(ranks).groupby(dataset.y[rows]).transform("mean").to_numpy()
        between[:-1] = np.minimum(between, (np.diff(own, axis=0)[across] ** 2).mean(axis=0))[:-1]
    changes = np.count_nonzero(gaps[across], axis=0)
    telling = (changes >= 5 + np.log2(len(witnesses) + 1)) & (between >= UNORDERED * 2 * ranks.var(axis=0))
    constant = telling & (np.count_nonzero(gaps[within], axis=0) / within.sum() <= CONSTANT * changes / across.sum())
    own_value: NDArray[np.bool_] = constant & (table.nunique().to_numpy() >= 0.8 * np.count_nonzero(step))
    # A name beside its code is the same column twice.
    counted = ~(own_value & np.array([bool(features[index].levels) for index in witnesses] + [False]))
    counted[-1] = False
    alike = counted & telling & (inside <= ALIKE * between)
    margin = np.clip(1 - 4 / np.sqrt(min(within.sum(), across.sum())), ALIKE, RELATED)
    closer = telling & (inside <= margin * between)
    return Likeness(
        constant=[features[witnesses[at]].name for at in np.flatnonzero(constant & counted)],
        fingerprint=bool((own_value & counted).any()),
        alike=alike.sum() / counted.sum() if alike.sum() > 1 else 0.0,
        related=bool(closer[-1] or closer.mean() >= 0.5),
    )
