"""What older formats of the store left unsaid, spelled out in today's options.

A sweep stores no trees, so its stored options must grow the same ones for ever. When a default changes, the old
behaviour is written down here, and no other code needs to know a sweep's format.
"""

from typing import Any


def sweep_options(stored: dict[str, Any], version: int) -> dict[str, Any]:
    options = dict(stored)
    if version < 2:
        options |= {"independent": True, "ordinal": ["all"]}
        if options.get("min_samples_leaf") == [1]:  # the default, which with a number of trees is still 1
            options["min_samples_leaf"] = None
        # scikit-learn grew every single tree, and all the ensembles of a sweep that pruned any.
        if any(alpha not in (0, "cv") for alpha in options["ccp_alpha"] or ()):
            options["engine"] = "sklearn"
        if "tree" in options["models"] and options["engine"] != "sklearn":
            options["tree_engine"] = "sklearn"
    return options


def study_options(study: str, stored: dict[str, Any], version: int) -> dict[str, Any]:
    former = {"breast-cancer": {"choose_trees": False, "reveal": True}, "bootstrap": {"plain_interval": True}}
    return stored | (former.get(study, {}) if version < 2 else {})


def study_engines(params: dict[str, Any], version: int) -> dict[str, Any]:
    return {"engine": params["engine"], "tree_engine": "sklearn" if version < 2 else params["tree_engine"]}
