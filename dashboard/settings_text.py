"""A run's settings in words."""

from forestlab.wording import value_text

SETTINGS = {
    "model": "Model",
    "trees": "Trees",
    "m": "m",
    "criterion": "Criterion",
    "max_depth": "Max depth",
    "min_samples_leaf": "Min leaf",
    "ccp_alpha": "ccp_alpha",
    "max_samples": "Row share",
    "replace": "Replacement",
    "class_weight": "Class weight",
    "engine": "Engine",
}


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value_text(value)
