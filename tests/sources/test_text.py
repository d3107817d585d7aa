import pytest

from skyleaf.sources.text import decoded

WESTERN = ["Raë Lômé-Riçmödö", "Müller", "25 °C", "area m²"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *((name, [*WESTERN, "高产"]) for name in ("utf-8", "utf-8-sig", "utf-16")),
        ("cp1252", WESTERN),
        ("gbk", ["高产", "枯死木"]),
    ],
)
def test_text_comes_back_as_it_was_saved(encoding, words):
    for text in (f"plot,name\n1,{word}\n" for word in words):
        assert decoded(text.encode(encoding)) == text


def test_an_accent_far_down_a_file_counts():
    text = "1,a\n" * 100_000 + "2,é\n"
    assert decoded(text.encode()) == decoded(text.encode("cp1252")) == text
    assert (decoded(b""), decoded(bytes(range(32)))) == ("", None)
