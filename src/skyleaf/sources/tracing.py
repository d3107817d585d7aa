"""From a mask of one object to its outline."""

import cv2
import numpy as np
import shapely


def largest_outline(
    mask: np.ndarray, within: shapely.Geometry, origin: np.ndarray | float = 0
) -> shapely.Polygon:
    """The largest patch of a boolean mask inside a shape, without holes; empty if there is none.

    `origin` is the position of the mask's top left corner, in pixels.
    """
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = [shapely.Polygon(contour[:, 0] + 0.5 + origin) for contour in contours if len(contour) > 3]
    # Contours run through the centres of the outermost pixels.
    patches = shapely.buffer(shapely.simplify(np.array(rings, object), 0.6), 0.5, join_style="bevel")
    parts = shapely.get_parts(shapely.intersection(patches, within))
    return max(parts[shapely.area(parts) > 0], key=shapely.area, default=shapely.Polygon())


def stretched(outline: shapely.Polygon, box: shapely.Geometry) -> shapely.Polygon:
    """An outline moved and scaled to have the bounds of a box."""
    (low, high), (new_low, new_high) = np.reshape([outline.bounds, box.bounds], (2, 2, 2))
    return shapely.transform(
        outline, lambda points: new_low + (points - low) * (new_high - new_low) / (high - low)
    )
