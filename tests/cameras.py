"""Simulated camera files, in the makers' own tag layouts."""

import cv2
import numpy as np
from PIL import ExifTags, Image

BANDS = {"Blue": 450, "Green": 560, "Red": 650, "RedEdge": 730, "NIR": 840}
LEAF, SOIL = np.array([0.04, 0.10, 0.05, 0.30, 0.50]), np.array([0.10, 0.14, 0.18, 0.22, 0.25])
SIZE, FOCAL_PX, SITE = (320, 260), 400.0, (48.0, 11.0)
VIGNETTE = (1e-3, 2e-6, 0, 0, 0, 0)
_RDF = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:c="urn:camera" {}>{}</rdf:Description></rdf:RDF></x:xmpmeta>'
)


def field(seed=0, size=SIZE):
    """Reflectances, (5, height, width), of patches of leaf on soil."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size[::-1]), (0, 0), 3)
    leaf = cv2.GaussianBlur((noise > 0).astype(float), (0, 0), 0.8)
    return LEAF[:, None, None] * leaf + SOIL[:, None, None] * (1 - leaf)


def save(path, pixels, xmp, exif, *, position=SITE, elements=False):
    """Write a photo with XMP properties (as attributes or `elements`), and EXIF tags by name."""
    lists = {name: "".join(f"<rdf:li>{v}</rdf:li>" for v in np.atleast_1d(xmp[name])) for name in xmp}
    items = "".join(f"<c:{name}><rdf:Seq>{text}</rdf:Seq></c:{name}>" for name, text in lists.items())
    attributes = " ".join(f'c:{name}="{value}"' for name, value in xmp.items())
    packet = (_RDF.format("", items) if elements else _RDF.format(attributes, "")).encode()
    tags = Image.Exif()
    for name, value in exif.items():
        (tags if name in ("Make", "Model", "BlackLevel") else tags.get_ifd(0x8769))[ExifTags.Base[name]] = (
            value
        )
    gps = tags.get_ifd(ExifTags.IFD.GPSInfo)
    for key, degrees, sides in ((1, position[0], "NS"), (3, position[1], "EW")):
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        gps.update({key: sides[int(degrees < 0)], key + 1: (minutes // 60, minutes % 60, round(seconds, 5))})
    gps[6] = 540.0
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".tif":
        tags[ExifTags.Base.XMLPacket] = packet
        Image.fromarray(pixels).save(path, exif=tags.tobytes())
    else:
        Image.fromarray(pixels).save(path, exif=tags, xmp=packet)
    return path


def dji_tags(altitude=20, yaw=0, pitch=-90):
    angles = {"GimbalPitch": pitch, "GimbalRoll": 0, "GimbalYaw": yaw}
    angles |= {"FlightPitch": -4, "FlightRoll": 2, "FlightYaw": yaw}
    return {"RelativeAltitude": f"+{altitude}", **{f"{name}Degree": value for name, value in angles.items()}}


def p4m(folder, number, scene, *, shifts=None, time="2024:06:01 11:00:00", position=SITE, **pose):
    """A P4 Multispectral capture whose corrected values are a fifth of `scene`. Returns the bands' paths."""
    height, width = scene.shape[1:]
    radius = np.hypot(*(np.mgrid[:height, :width] - np.reshape([height / 2, width / 2], (2, 1, 1))))
    vignette = 1 + VIGNETTE[0] * radius + VIGNETTE[1] * radius**2
    exif, paths = {"Make": "DJI", "Model": "FC6360", "DateTimeOriginal": time, "BlackLevel": 4096}, []
    for index, (band, wavelength) in enumerate(BANDS.items()):
        gain, exposure_us, adjustment, irradiance = 1 + index % 2, 300 + 50 * index, 1.2, 9000 - 500 * index
        x, y = shifts[index] if shifts else (0, 0)
        seen = cv2.warpAffine(scene[index], np.array([[1.0, 0, x], [0, 1, y]]), (width, height), borderMode=2)
        counts = seen / 5 * irradiance / adjustment * gain * exposure_us / 1e6 / vignette * 65_536 + 4096
        xmp = dji_tags(**pose) | {
            "CaptureUUID": f"{folder.name}-{number}",
            "BandName": band,
            "CentralWavelength": wavelength,
            "CalibratedFocalLength": FOCAL_PX * width / SIZE[0],
            "CalibratedOpticalCenterX": width / 2,
            "CalibratedOpticalCenterY": height / 2,
            "RelativeOpticalCenterX": round(x),
            "RelativeOpticalCenterY": round(y),
            "VignettingData": ", ".join(map(str, VIGNETTE)),
            "SensorGain": gain,
            "ExposureTime": exposure_us,
            "SensorGainAdjustment": adjustment,
            "Irradiance": irradiance,
        }
        path = folder / f"DJI_{number:03}{index + 1}.TIF"
        paths.append(
            save(path, counts.round().clip(0, 65_535).astype(np.uint16), xmp, exif, position=position)
        )
    return paths


def micasense(folder, number, radiance, *, time="2024:06:01 11:00:00", **more):
    """A RedEdge capture of `radiance`, with no light sensor unless `more` has its tags."""
    height, width = radiance.shape[1:]
    y, x = np.mgrid[:height, :width]
    (a1, a2, a3), exposure_s, gain = (2e-4, 1e-7, -5e-6), 0.002, 2
    falloff = 1 - 5e-4 * np.hypot(x - 150, y - 120)
    exif = {"Make": "MicaSense", "Model": "RedEdge", "DateTimeOriginal": time, "BlackLevel": (4800,) * 4}
    exif |= {"ExposureTime": exposure_s, "ISOSpeed": 100 * gain, "FocalPlaneXResolution": 100.0}
    paths = []
    for index, band in enumerate(["Blue", "Green", "Red", "Red edge", "NIR"]):
        signal = radiance[index] * falloff * gain / a1 * (exposure_s + a2 * y - a3 * exposure_s * y)
        xmp = more | {
            "CaptureId": f"capture{number}",
            "BandName": band,
            "RadiometricCalibration": (a1, a2, a3),
            "VignettingCenter": (150, 120),
            "VignettingPolynomial": (-5e-4, 0, 0, 0, 0, 0),
            "PrincipalPoint": "1.6,1.3",
            "PerspectiveFocalLength": 4.0,
            "PerspectiveFocalLengthUnits": "mm",
            "PerspectiveDistortion": (0, 0, 0, 0, 0),
        }
        counts = (signal * 65_536 + 4800).round().clip(0, 65_535).astype(np.uint16)
        paths.append(save(folder / f"IMG_{number:04}_{index + 1}.tif", counts, xmp, exif, elements=True))
    return paths
