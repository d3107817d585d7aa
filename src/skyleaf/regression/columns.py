"""What a table's columns are for: features, or ids, groups, folds, positions and the target's kin."""

import fnmatch
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from skyleaf.errors import SkyleafError
from skyleaf.regression.folds import FOLDS, MAX_FOLDS, Folds
from skyleaf.regression.inputs import is_text
from skyleaf.sources.tables import find_column, first_column, is_id_name, name_key, name_words, numbers

SITES = ("site", "site_id", "site_name", "location", "farm", "field", "study", "environment", "env")
LABELS = ("an id", "a group", "a position")
SPLITS = ("auto", "contiguous", "random", "shuffled")
POSITIONS = (
    *(("lon", "lat"), ("longitude", "latitude"), ("long", "lat"), ("lng", "lat"), ("easting", "northing")),
    *(("x", "y"), ("x_m", "y_m"), ("utm_x", "utm_y"), ("centre_x", "centre_y"), ("center_x", "center_y")),
    *(("centroid_x", "centroid_y"), ("x_coord", "y_coord"), ("point_x", "point_y")),
)
_LAYOUTS = (("column", "row"), ("col", "row"), ("range", "row"))
_FOLD_NAMES = ("fold", "folds", "cv", "cv_fold", "kfold", "fold_id")
_GROUPS = (*SITES, "trial", "genotype", "line", "entry", "gid", "name", "plot", "plot_id", "flight")
_POSITION_WORDS = {"lat", "lon", "lng", "latitude", "longitude", "easting", "northing", "utm"}
_BOOKKEEPING = {"split", "set", "replicate", "geometry", "wkt", "notes", "comment", "comments", "column1"}
_OUTPUTS = {"observed", "predicted", "lower", "upper", "outsiderange", "outsidefeatures"}
_KIN = ({"agb", "biomass", "carbon", "co2", "co2e"}, {"yield", "yld"}, {"lai"})
_FIELD_WORDS = {"stem", "stems", "dbh", "basal"}


def named_features(table: pd.DataFrame, patterns: Iterable[str], target: str, source: object) -> list[str]:
    """The columns that names, comma-separated lists or patterns such as `wl*` stand for."""
    names = []
    for pattern in patterns:
        for part in [pattern] if pattern in table else filter(None, map(str.strip, pattern.split(","))):
            matches = [name for name in table if fnmatch.fnmatchcase(name_key(name), name_key(part))]
            is_pattern = part not in table and matches and set(part) & set("*?[")
            names += [m for m in matches if m != target] if is_pattern else [find_column(table, part, source)]
    if target in names:
        raise SkyleafError(f"{source}: '{target}' is the target, so it cannot be a feature too.")
    return list(dict.fromkeys(names))


def left_out(table: pd.DataFrame, target: str, reserved: Iterable[str | None] = ()) -> dict[str, str]:
    """The columns that are not features by default, each with the reason. `reserved` ones hold the groups."""
    others = table.drop(columns=target)
    pairs = [_pair(others, [names]) for names in (*POSITIONS, *_LAYOUTS)]
    roles = {name: "a position" for pair in pairs for name in pair or ()}
    groups = [*reserved, _fold_column(others), *(first_column(others, [name]) for name in _GROUPS)]
    roles |= {name: "a group" for name in groups if name}
    reasons = {
        name: roles.get(name) or _fault(name, table[name]) or _kinship(name, target) for name in others
    }
    usable = [name for name, reason in reasons.items() if not reason]
    if len(usable) > 1:
        reasons |= {
            name: "the target in other units" for name in usable if _is_copy(table[name], table[target])
        }
    return {name: reason for name, reason in reasons.items() if reason}


def split_folds(split: str, table: pd.DataFrame, target: str, source: object, seed: int = 0) -> Folds:
    """The folds of one of the `SPLITS`."""
    if split == "auto":
        return default_folds(table, target, source, seed)
    if split == "contiguous":
        return Folds.contiguous(len(table))
    return (Folds.random if split == "random" else Folds.shuffled)(len(table), seed)


def default_folds(table: pd.DataFrame, target: str, source: object, seed: int = 0) -> Folds:
    """The table's own folds; else whole sites, lines or plots; else spatial blocks; else runs of rows."""
    others = table.drop(columns=target)
    if name := _fold_column(others):
        return Folds.given(table[name])
    if name := _group_column(others):
        return Folds.by_group(table[name])
    for names in (_pair(others, [each]) for each in (*POSITIONS, *_LAYOUTS)):
        if names and not any(is_text(table[name]) for name in names):
            xy = np.column_stack([numbers(table, name, source) for name in names])
            if (
                np.isfinite(xy).all(axis=1).mean() > 0.5
                and len(table[list(names)].drop_duplicates()) >= FOLDS
            ):
                return Folds.spatial(np.where(np.isnan(xy), np.nanmedian(xy, axis=0), xy))
    if _is_sorted(table[target]):  # Each run would be an extrapolation, or a class never seen.
        return Folds.shuffled(len(table), seed)
    return Folds.contiguous(len(table))


def _pair(table: pd.DataFrame, pairs: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
    found = ((first_column(table, [x]), first_column(table, [y])) for x, y in pairs)
    return next(((x, y) for x, y in found if x and y), None)


def _fold_column(table: pd.DataFrame) -> str | None:
    """A column of folds; `cv` may as well be a coefficient of variation."""
    name = first_column(table, _FOLD_NAMES)
    if name is None or not 1 < table[name].nunique() <= min(MAX_FOLDS, len(table) // 2):
        return None
    return (
        name
        if is_text(table[name]) or (pd.to_numeric(table[name], errors="coerce").dropna() % 1 == 0).all()
        else None
    )


def _group_column(table: pd.DataFrame) -> str | None:
    """The coarsest column of sites, lines or plots that has three groups or more, some of several rows."""
    names = [*filter(None, (first_column(table, [name]) for name in _GROUPS)), *filter(is_id_name, table)]
    return next((name for name in names if 3 <= table[name].nunique() < 0.9 * table[name].count()), None)


def _fault(name: str, values: pd.Series) -> str:
    words, known = name_words(name), values.dropna()
    if is_id_name(name) or name_key(name) in _BOOKKEEPING or words[:1] == ["unnamed"]:
        return "an id"
    if _POSITION_WORDS.intersection(words):
        return "a position"
    if name_key(name) in _OUTPUTS or words[:1] == ["probability"]:
        return "an earlier prediction"
    if (distinct := known.nunique()) < 2:
        return "constant"
    if is_text(values):
        return "an id" if distinct > max(len(known) / 2, 2) else ""
    return "an id" if distinct == len(known) >= 8 and _is_numbering(known) else ""


def _is_numbering(values: pd.Series) -> bool:
    """Whether distinct values are mostly consecutive whole numbers, or long codes of one length."""
    ordered = np.sort(pd.to_numeric(values, errors="coerce").to_numpy(float))
    if not (ordered % 1 == 0).all():
        return False
    is_code = ordered[0] >= 1e6 and ordered[-1] < 2 * ordered[0]
    return bool(is_code or np.mean(np.diff(ordered) == 1) > 0.8)


def _kinship(name: str, target: str) -> str:
    words, target_words = set(name_words(name)), set(name_words(target))
    if any(family & words and family & target_words for family in _KIN):
        return "another form of the target"
    if _KIN[0] & target_words and _FIELD_WORDS & words:
        return "measured in the field, like the target"
    stems = [re.fullmatch(r"(\D+)\d{1,2}", name_key(each)) for each in (name, target)]
    return "numbered like the target" if stems[0] and stems[1] and stems[0][1] == stems[1][1] else ""


def _is_copy(values: pd.Series, target: pd.Series) -> bool:
    if not all(map(pd.api.types.is_numeric_dtype, (values, target))) or values.count() < 5:
        return False
    with np.errstate(all="ignore"):
        return bool(abs(values.corr(target, min_periods=5)) > 0.999999)


def _is_sorted(target: pd.Series) -> bool:
    if is_text(target):
        return bool((target != target.shift()).sum() == target.nunique())
    return target.is_monotonic_increasing or target.is_monotonic_decreasing
