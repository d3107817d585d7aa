"""Small ENVI cubes."""

_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_TYPES = {"uint8": 1, "int16": 2, "float32": 4, "float64": 5, "uint16": 12}


def write_envi(path, cube, wavelengths=None, interleave="bil", *, header=None, offset=0, extra=""):
    """Write a (rows, columns, bands) array and its header."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(offset) + cube.transpose(_AXES[interleave]).tobytes())
    rows, columns, bands = cube.shape
    lines = ["ENVI", extra, f"samples = {columns}", f"lines   = {rows}", f"bands = {bands}"]
    lines += [f"Header Offset = {offset}", f"data type = {_TYPES[cube.dtype.name]}"]
    lines += [f"interleave = {interleave.upper()}", f"byte order = {int(cube.dtype.byteorder == '>')}"]
    if wavelengths is not None:
        lines.append("wavelength = {\n" + ",\n".join(map(str, wavelengths)) + "\n}")
    (path.with_name(header) if header else path.with_suffix(".hdr")).write_text("\n".join(lines) + "\n")
    return path
