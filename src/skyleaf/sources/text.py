"""Bytes as text."""

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """Which of the encodings that users' programs save in fits best; None if the bytes are not text."""
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    return best.encoding if best is not None else None
