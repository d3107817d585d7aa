"""The names of columns, files and classes, as people vary them."""

import re
import unicodedata

PLOT_NAMES = ("plot_id", "plot", "plot_no", "plot_number", "plot_name")
DEGREE_NAMES = (("longitude", "lon", "long", "lng", "经度"), ("latitude", "lat", "纬度"))
_ID_WORDS = {"id", "ids", "fid", "gid", "uid", "uuid", "objectid", "code", "key", "tag", "no", "nr"}
_ID_NAMES = re.compile(
    r"(plot|subplot|quadrat|tree|stem|plant|sample|entry|line|site|block|rep|trial|record|obs|cell|tile|row)"
    r"(id|no|num|number|index|name)?|name|index|idx|serial|编号|序号"
)


def name_key(name: object) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def name_words(name: object) -> list[str]:
    """The words of a column's name, in lower case: `PlotID` and `plot id` both give plot, id."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).casefold())


def is_id_name(name: object) -> bool:
    """Whether a column's name says that it identifies rows, and measures nothing."""
    words = name_words(name)
    return bool(words) and (
        words[-1] in _ID_WORDS or words[0] == "id" or bool(_ID_NAMES.fullmatch("".join(words)))
    )


def natural_key(text: str) -> tuple[list[tuple[int, str]], str]:
    """Sorts band_2 before band_10, whatever the letter case."""
    return [
        (int(digits or -1), rest) for digits, rest in re.findall(r"(\d{0,30})(\D*)", text.casefold())
    ], text
