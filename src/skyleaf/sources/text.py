"""Bytes as text."""

import math

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """UTF-8 if the bytes are valid as that, else the likeliest that Windows saves in; None if not text."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    return None if best is None else best.encoding
