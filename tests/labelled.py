"""One small labelled scene, and writers for it in each form that users bring."""

import json

import geopandas as gpd
import numpy as np
import rasterio.features
import shapely
from PIL import Image

from skyleaf.quiet import ignoring
from skyleaf.sources.grid import moved
from tests.support import UTM, north_up, write_raster

WIDTH, HEIGHT = 160, 120
CLASSES = ("pine", "dead")
NAMES = ["pine", "dead", "pine"]
BOXES = shapely.box([10, 60, 100], [20, 30, 70], [40, 80, 150], [50, 45, 110])
OUTLINES = np.array(
    [box.difference(shapely.box(0, 0, box.bounds[0] + 8, box.bounds[1] + 8)) for box in BOXES]
)


def picture(width=WIDTH, height=HEIGHT):
    return np.random.default_rng(0).integers(30, 220, (height, width, 3), np.uint8)


def mosaic(path, width=WIDTH, height=HEIGHT):
    return write_raster(path, picture(width, height))


def photo(path, width=WIDTH, height=HEIGHT, **options):
    return save_image(path, Image.fromarray(picture(width, height)), **options)


def save_image(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def save(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return path


def layer(path, shapes=OUTLINES, crs=UTM, columns=None, **options):
    """Shapes in the mosaic's pixels, as a vector file; `crs` None leaves out the CRS."""
    columns = {"label": NAMES[: len(shapes)]} if columns is None else columns
    table = gpd.GeoDataFrame(columns, geometry=moved(np.array(shapes, object), north_up()), crs=UTM)
    table = table.to_crs(crs) if crs else table.set_crs(None, allow_override=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with ignoring("'crs' was not provided"):
        table.to_file(path, **({"driver": "LIBKML"} if path.suffix == ".kml" else {}), **options)
    return path


def ring(shape):
    return shapely.get_coordinates(shape)[:-1]


def yolo(path, shapes=OUTLINES):
    rows = []
    for name, shape in zip(NAMES, shapes, strict=False):
        points = ring(shape) / (WIDTH, HEIGHT)
        values = [*points.mean(axis=0), *np.ptp(points, axis=0)] if len(points) == 4 else points.ravel()
        rows.append(" ".join(map(str, [CLASSES.index(name), *values])))
    return save(path, "\n".join(rows))


def voc(path, shapes=BOXES, image="a.tif", size=(WIDTH, HEIGHT)):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = "".join(
        f"<object><name>{name}</name>{box.format(*shape.bounds)}</object>"
        for name, shape in zip(NAMES, shapes, strict=False)
    )
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return save(path, f"<annotation><filename>{image}</filename>{sides}{objects}</annotation>")


def labelme(path, shapes=OUTLINES, image="a.tif", size=(WIDTH, HEIGHT)):
    items = [
        {"label": name, "points": ring(shape).tolist(), "shape_type": "polygon"}
        for name, shape in zip(NAMES, shapes, strict=False)
    ]
    return save(path, {"shapes": items, "imagePath": image, "imageWidth": size[0], "imageHeight": size[1]})


def coco(path, shapes=OUTLINES, image="a.tif", encode=lambda shape: [ring(shape).ravel().tolist()]):
    annotations = [
        {
            "image_id": 7,
            "category_id": CLASSES.index(name) + 1,
            "segmentation": encode(shape),
            "bbox": [x, y, right - x, bottom - y],
        }
        for name, shape, (x, y, right, bottom) in zip(
            NAMES, shapes, shapely.bounds(shapes).tolist(), strict=False
        )
    ]
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    images = [{"id": 7, "file_name": image, "width": WIDTH, "height": HEIGHT}]
    return save(path, {"images": images, "annotations": annotations, "categories": categories})


def deepforest(path, shapes=BOXES, image="a.tif"):
    rows = [
        ",".join(map(str, [image, *shape.bounds, name])) for name, shape in zip(NAMES, shapes, strict=False)
    ]
    return save(path, "\n".join(["image_path,xmin,ymin,xmax,ymax,label", *rows]))


def class_numbers(shapes=OUTLINES):
    numbered = [(shape, CLASSES.index(name) + 1) for name, shape in zip(NAMES, shapes, strict=False)]
    return rasterio.features.rasterize(numbered, (HEIGHT, WIDTH), dtype="uint8")


def in_pixels(sample):
    return sample.raster.grid.to_pixels(sample.labels.geometry.to_numpy())


def assert_scene(sample, shapes=OUTLINES, names=NAMES):
    """The sample has these shapes and classes, to a hundredth of a pixel."""
    found = in_pixels(sample)
    order = np.argsort(shapely.bounds(found)[:, 0])
    assert list(sample.labels.label.iloc[order]) == list(names)
    assert shapely.hausdorff_distance(found[order], shapes).max() < 0.01
    assert sample.labels.crs == sample.raster.grid.crs
