"""One RGB scene at 10 cm, written in the forms that users bring. Each writer takes a folder and the image."""

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import Resampling
from rasterio.warp import calculate_default_transform, reproject

from tests.support import ORIGIN, UTM, north_up, write_raster

RGB = ["red", "green", "blue"]


def clean(folder, image):
    return write_raster(folder / "clean.tif", image)


def _plain(change=lambda image: image, name="form.tif", **profile):
    return lambda folder, image: write_raster(folder / name, change(image), **profile)


def _with(*values):
    """Extra bands: a constant, or None for something like infrared."""

    def extend(image):
        extra = [
            255 - image[..., 0] if value is None else np.full_like(image[..., 0], value) for value in values
        ]
        return np.dstack([image, *extra])

    return extend


def _same_pixels_in(crs):
    def write(folder, image):
        steps = np.add(ORIGIN, [(0, 0), (0.1, 0), (0, -0.1)])
        (x, across, _), (y, _, down) = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform(
            *steps.T
        )
        return write_raster(
            folder / "form.tif", image, crs=crs, transform=Affine(across - x, 0, x, 0, down - y, y)
        )

    return write


def _south_up(folder, image):
    transform = north_up() @ Affine.translation(0, len(image)) @ Affine.scale(1, -1)
    return write_raster(folder / "form.tif", image[::-1], transform=transform)


def _copied(name, driver, **options):
    def write(folder, image):
        rasterio.shutil.copy(clean(folder, image), folder / name, driver=driver, **options)
        return folder / name

    return write


def _world_file(name, world):
    def write(folder, image):
        cv2.imwrite(
            str(folder / name), image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95] if "jpg" in name else []
        )
        (folder / world).write_text(f"0.1\n0\n0\n-0.1\n{ORIGIN[0] + 0.05}\n{ORIGIN[1] - 0.05}\n")
        return folder / name

    return write


def _framed(fill, width=64, flag=None, **profile):
    """The scene inside empty ground, which `flag` marks by a mask band or an alpha band."""

    def write(folder, image):
        image = image.astype(np.float32) if np.isnan(fill) else image
        framed = np.pad(image, [(width, width), (width, width), (0, 0)], constant_values=fill)
        mask = np.pad(np.full(image.shape[:2], 255, np.uint8), width)
        options = {"transform": north_up() @ Affine.translation(-width, -width), **profile}
        if flag == "alpha":
            return write_raster(
                folder / "form.tif", np.dstack([framed, mask]), colours=[*RGB, "alpha"], **options
            )
        return write_raster(folder / "form.tif", framed, mask=mask if flag else None, **options)

    return write


def _finer(gsd, overviews=()):
    def write(folder, image):
        fine = cv2.resize(image, None, fx=0.1 / gsd, fy=0.1 / gsd, interpolation=cv2.INTER_LANCZOS4)
        path = write_raster(folder / "form.tif", fine, gsd, tiled=True)
        with rasterio.open(path, "r+") as file:
            file.build_overviews(overviews, Resampling.average)
        return path

    return write


def _warped(crs):
    def write(folder, image):
        height, width = image.shape[:2]
        bounds = rasterio.transform.array_bounds(height, width, north_up())
        transform, width, height = calculate_default_transform(UTM, crs, width, height, *bounds)
        warped = np.zeros((3, height, width), np.uint8)
        places = {"src_transform": north_up(), "src_crs": UTM, "dst_transform": transform, "dst_crs": crs}
        reproject(np.moveaxis(image, -1, 0), warped, resampling=Resampling.lanczos, **places)
        return write_raster(
            folder / "form.tif", np.moveaxis(warped, 0, -1), crs=crs, transform=transform, nodata=0
        )

    return write


SAME_PIXELS = {
    "degrees": _same_pixels_in("EPSG:4326"),
    "Web Mercator": _same_pixels_in("EPSG:3857"),
    "US feet": _same_pixels_in("+proj=utm +zone=33 +datum=WGS84 +units=us-ft"),
    "compound CRS": _plain(crs="EPSG:32633+5773"),
    "rotated": _plain(transform=north_up() @ Affine.rotation(30)),
    "south-up": _south_up,
    "RGBA": _plain(_with(255), colours=[*RGB, "alpha"]),
    "infrared": _plain(_with(None), colours=[*RGB, "undefined"]),
    "infrared that GDAL calls alpha": _plain(_with(None)),
    "five bands and alpha": _plain(
        lambda image: _with(None, None, 255)(image[..., ::-1]),
        names=["Blue", "Green", "Red", "Red edge", "NIR", "Alpha"],
    ),
    "BGR by tags": _plain(lambda image: image[..., ::-1], colours=RGB[::-1]),
    "BGR by names": _plain(lambda image: image[..., ::-1], names=RGB[::-1]),
    "12 bits": _plain(lambda image: np.rint(image * (4095 / 255)).astype(np.uint16)),
    "16 bits": _plain(lambda image: image.astype(np.uint16) * 257),
    "floats to 1": _plain(lambda image: image.astype(np.float32) / 255),
    "floats to 255": _plain(lambda image: image.astype(np.float32)),
    "nodata that bright pixels reach": _plain(nodata=255),
    "tiled LZW": _plain(tiled=True, compress="lzw"),
    "deflate BigTIFF": _plain(compress="deflate", bigtiff="yes"),
    "COG": _copied("form.tif", "COG"),
    "VRT": _copied("form.vrt", "VRT"),
    "PNG with a world file": _world_file("form.png", "form.pgw"),
    "unusual path": _plain(name="Área 1/林班 7.tif"),
}
FRAMED = {
    "nodata": _framed(0, nodata=0),
    "NaN": _framed(np.nan),
    "mask band": _framed(90, flag="mask"),
    "alpha": _framed(90, flag="alpha"),
    "black collar": _framed(0),
    "white collar": _framed(255),
}
RESAMPLED = {
    "5 cm": _finer(0.05),
    "2 cm": _finer(0.02),
    "2 cm with overviews": _finer(0.02, [2, 4, 8]),
    "warped to degrees": _warped("EPSG:4326"),
    "warped to another zone": _warped("EPSG:32634"),
    "JPEG GeoTIFF": _plain(compress="jpeg", photometric="ycbcr", tiled=True, jpeg_quality=90),
    "JPEG with a world file": _world_file("form.jpg", "form.jgw"),
    "JPEG with a black collar": _framed(0, 45, compress="jpeg", photometric="ycbcr", jpeg_quality=90),
    **{f"grid shifted by {width} px": _framed(0, width, nodata=0) for width in (3, 13, 116)},
}
