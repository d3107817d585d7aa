"""Bytes as text."""

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    """Which of the encodings that spreadsheets and editors save in the bytes have; None if not text."""
    import chardet

    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]


def decoded(data: bytes) -> str | None:
    """The text, without any byte order mark; None if the bytes are not text."""
    return (encoding := encoding_of(data)) and data.decode(encoding, "replace").removeprefix("\ufeff")
