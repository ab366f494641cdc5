import codecs
import gzip
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from trimtab.files import DataError, read_text

TEXT = "name: café\nprice: “5 €”\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_and_line_ending_gives_the_same_text(saved, encoding, line_end):
    assert read_text(saved(TEXT.replace("\n", line_end).encode(encoding)), limit=999) == TEXT


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf16_is_recognised_when_little_of_it_is_latin(saved, encoding):
    text = "text,label\n" + "一张卡还没有寄到我的新地址上,卡\n" * 200
    assert read_text(saved(text.encode(encoding)), limit=99_999) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("text", ['{"input": "ÅÄÖ"}\n', "text,label\n\x1b[32mred,cards\n"])
def test_text_that_looks_like_no_language_is_read_as_it_is(saved, text, encoding):
    assert read_text(saved(text.encode(encoding)), limit=999) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("é\nü\n".encode() + b"caf\xe9", r"data\.csv:3: byte 0xE9 is not valid in UTF-8"),
        (b"a\r\n\x81", r":2: byte 0x81 is not valid in Windows-1252"),
        (codecs.BOM_UTF16_LE + b"a\0\n\0b", r":2: .* not valid in UTF-16"),
        (b"one\ntw\0o\n", r":2: there is a NUL"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(b"text", mtime=0), "gzip"),
    ],
)
def test_what_is_not_sound_text_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(DataError, match=message):
        read_text(saved(content), limit=999)


WORDS = st.sampled_from(["Zoë", "ÅÄÖ", "n°1", "“5 €”", "<meta charset=utf-16>", "\x1b[0m", "MZ"])


@given(
    st.lists(WORDS, min_size=1).map(" ".join),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]),
)
def test_any_words_are_read_back_from_any_encoding(saved, words, encoding):
    text = f"{words},label\n"
    assume(not (encoding == "cp1252" and "\x1b" in text and not text.isascii()))
    assert read_text(saved(text.encode(encoding)), limit=99_999) == text


def test_windows_1252_with_many_control_characters_is_refused_and_not_misread(saved):
    with pytest.raises(DataError, match=r":1: byte 0xEB .* save the file as UTF-8"):
        read_text(saved("Zoë \x1b[0m,label\n".encode("cp1252")), limit=999)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_file_whose_only_accent_comes_late_is_read(saved, encoding):
    text = "a plain row\n" * 40_000 + "café\n"
    assert read_text(saved(text.encode(encoding)), limit=999_999) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_emoji_do_not_swap_the_byte_order_of_unmarked_utf16(saved, encoding):
    text = "text,label\n" + "😀😀😀😀,卡\n" * 30
    assert read_text(saved(text.encode(encoding)), limit=999) == text


def test_the_limit_is_exact_and_holds_for_a_stream_without_end(saved):
    assert read_text(saved("12345"), limit=5) == "12345"
    for path in (saved("123456"), Path("/dev/zero")):
        with pytest.raises(DataError, match="limit of 5 bytes"):
            read_text(path, limit=5)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(DataError, match=r"gone\.csv: .*No such file"):
        read_text(tmp_path / "gone.csv", limit=5)
    with pytest.raises(DataError, match="directory"):
        read_text(tmp_path, limit=99_999)


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=40))
def test_any_bytes_give_storable_text_or_a_data_error(saved, content):
    try:
        text = read_text(saved(content), limit=99)
    except DataError:
        return
    assert not {0, ord("\r")} & set(text.encode())
