"""What the page is told, as plain data."""

from collections import Counter
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from skyleaf.report.edits import UNCHECKED, Review
from skyleaf.report.page import number
from skyleaf.report.site_check import describe, site_check
from skyleaf.report.stored_layer import StoredLayer
from skyleaf.viewer.frame import CLOSEST_ZOOM, TILE_PX
from skyleaf.viewer.imagery import ClassMap
from skyleaf.viewer.palette import css
from skyleaf.viewer.session import Session

_HANDLE_GAP = 0.03  # Of a crown's width: what an outline may lose, to have few enough corners to drag.


def site(session: Session) -> dict[str, Any]:
    """What holds until the next rerun."""
    frame, summary = session.frame, session.summary
    first = session.mosaics[0]
    start = shapely.point_on_surface(first.source.footprints.geometries[0])
    if session.survey and len(bounds := session.survey.trees.bounds):
        start = frame.to_page(shapely.box(*bounds[len(bounds) // 2]).centroid)
    return {
        "survey": session.stamp,
        "title": session.folder.name,
        "size": [frame.width, frame.height],
        "pixel_m": frame.pixel_m if first.source.rasters[0].has_scale else None,
        "tile_px": TILE_PX,
        "zooms": [frame.farthest_zoom, CLOSEST_ZOOM],
        "start": None if first.progress == 1 else start.coords[0],
        "mosaics": [Path(pyramid.source.rasters[0].name).name for pyramid in session.mosaics],
        "classes": [[name, css(colour)] for name, colour in _classes(session)] if session.classes else None,
        "columns": session.columns,
        "least_score": summary["settings"].get("threshold") or 0,
    }


def state(session: Session, threshold: float, colour: str | None, mosaic: str) -> dict[str, Any]:
    """What changes with an edit, or with the page's controls."""
    shown = [pyramid for name, pyramid in session.pyramids.items() if name in (mosaic, "classes")]
    answer: dict[str, Any] = {
        "survey": session.stamp,
        "prepared": min((pyramid.progress for pyramid in shown), default=1),
        "notes": [pyramid.fault for pyramid in shown if pyramid.fault],
    }
    if session.survey:
        answer |= _review(session, threshold)
        if elsewhere := answer["history"]["elsewhere"]:
            answer["notes"].append(
                f"{elsewhere} edit(s) in this folder were made on another mosaic, and are not used."
            )
    if colour:
        colouring = session.colouring(colour)
        if session.survey and colouring.layer is session.survey.trees:
            colouring.palette.shades(session.review.kept[colouring.column].to_numpy())
        answer["legend"] = colouring.palette.legend()
    return answer


def at(session: Session, point: shapely.Point, threshold: float) -> dict[str, Any]:
    """The tree, checked area, plot and class at a map position."""
    answer: dict[str, Any] = {}
    if session.survey:
        answer["tree"] = _tree_at(session, point, threshold)
        answer["area"] = next(
            (a.key for a in reversed(session.review.areas) if a.outline.intersects(point)), None
        )
    if session.plots is not None and len(plots := _features_at(session.plots, point)):
        answer["plot"] = _feature(session, plots.iloc[0])
    if session.classes and isinstance(source := session.classes.source, ClassMap):
        names = ["background", *(name for name, _ in _classes(session))]
        answer["class"] = dict(enumerate(names)).get(source.value_at(point), "background")
    return answer


def tree(session: Session, tree_id: int) -> dict[str, Any] | None:
    review = session.review
    found = review.changed[review.changed["tree_id"] == tree_id]
    if found.empty:
        stored = review.survey.trees
        found = stored.features(np.flatnonzero(stored.column("tree_id") == tree_id)).assign(review=UNCHECKED)
    return None if found.empty else _tree(session, found.iloc[0])


def doubtful(session: Session, threshold: float, after: int | None, back: bool) -> dict[str, Any] | None:
    """The next tree by rising score that nobody has looked at; or, going `back`, the one before `after`."""
    review = session.review
    scores, ids = (review.survey.trees.column(name) for name in ("score", "tree_id"))
    order = np.argsort(scores, kind="stable")
    if len(places := np.flatnonzero(ids[order] == after)):
        order = order[: places[0]][::-1] if back else order[places[0] + 1 :]
    wanted = np.isfinite(ids) & (~(scores < threshold) if back else review.shown(threshold))
    rows = order[wanted[order]]
    return tree(session, int(ids[rows[0]])) if len(rows) else None


def _review(session: Session, threshold: float) -> dict[str, Any]:
    review = session.review
    check = site_check(review, threshold)
    areas = [
        {"rings": session.frame.rings(area.outline), "random": bool(area.side_m)} for area in review.areas
    ]
    return {
        "revision": session.revision,
        "totals": _totals(session, review, threshold),
        "labels": review.classes,
        "areas": areas,
        "check": {"figures": list(describe(check).items()), **check},
        "history": review.survey.journal.history(),
    }


def _totals(session: Session, review: Review, threshold: float) -> dict[str, Any]:
    stored, shown, kept = review.survey.trees, review.shown(threshold), review.kept
    count, hectares = int(shown.sum()) + len(kept), session.summary["surveyed_ha"]
    area_m2 = np.nansum(stored.column("area_m2")[shown]) + kept["area_m2"].sum()
    by_label = Counter(kept["label"])
    codes, names = stored.categories("label")
    by_label.update(dict(zip(names, np.bincount(codes[shown], minlength=len(names)).tolist(), strict=True)))
    figures = {"trees per ha": count / hectares if hectares else None, "crown area, m²": area_m2}
    figures |= {"looked at": len(kept), "rejected": int(review.is_rejected.sum())}
    classes = list((+by_label).items()) if len(by_label) > 1 else []
    return {
        "count": count,
        "figures": [(name, number(value)) for name, value in [*figures.items(), *classes]],
    }


def _tree_at(session: Session, point: shapely.Point, threshold: float) -> dict[str, Any] | None:
    """The smallest crown there, so that one inside another can be reached; a rejected one only if alone."""
    review = session.review
    found = review.trees(threshold, point)
    if found.empty:
        found = review.changed.iloc[review.index.query(point, "intersects")]
    return None if found.empty else _tree(session, found.sort_values("area_m2").iloc[0])


def _features_at(layer: StoredLayer, point: shapely.Point) -> gpd.GeoDataFrame:
    near = layer.features(layer.meeting(point.bounds))
    return near[near.intersects(point)]


def _tree(session: Session, row: pd.Series) -> dict[str, Any]:
    outline = session.frame.to_page(row["geometry"])
    handles = shapely.get_parts(outline.simplify(_HANDLE_GAP * outline.area**0.5))[0].exterior.coords[:-1]
    return {"id": row["tree_id"], "label": row["label"], "handles": handles, **_feature(session, row)}


def _feature(session: Session, row: pd.Series) -> dict[str, Any]:
    values = [(name, None if pd.isna(value) else value) for name, value in row.drop("geometry").items()]
    return {"values": values, "rings": session.frame.rings(row["geometry"])}


def _classes(session: Session) -> list[tuple[str, np.ndarray]]:
    source = session.classes and session.classes.source
    colours = source.colours[1:] if isinstance(source, ClassMap) else np.empty(0)
    return list(zip(session.summary["classes"], colours, strict=False))
