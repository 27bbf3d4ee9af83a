import bz2
import gzip
import lzma
import random
import unicodedata
import zlib
from compression import zstd

import pytest

from rnn_tui.engine import UserError, limits
from rnn_tui.engine.data import decoding
from tests.engine.data.corpus_helpers import read_corpus
from tests.helpers import POEMS, generate_prose, write_file

FRENCH = "L’été dernier, à côté du château, un élève naïf a reçu des crêpes très sucrées.\n" * 4
RUSSIAN = "Все счастливые семьи похожи друг на друга, каждая несчастливая семья несчастлива.\n" * 4
JAPANESE = "吾輩は猫である。名前はまだ無い。どこで生れたかとんと見当がつかぬ。\n" * 4
KOREAN = "나 보기가 역겨워 가실 때에는 말없이 고이 보내 드리오리다.\n" * 4
GERMAN = "Über die Brücke fährt täglich ein großer Zug, und die Vögel müssen früh aufstehen.\n" * 4
POLISH = "Wczoraj śpiewaliśmy piękną pieśń o źródłach, a później zjedliśmy ciepły żurek.\n" * 4
ENCODINGS_BY_TEXT = {
    POEMS: ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "gbk", "gb18030", "big5"],
    FRENCH: ["cp1252", "utf-16-be", "mac-roman"],
    GERMAN: ["cp850"],
    POLISH: ["iso8859-2", "cp1250"],
    RUSSIAN: ["koi8-r", "cp1251", "cp866"],
    JAPANESE: ["shift_jis"],
    KOREAN: ["euc-kr"],
}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param(text, encoding, id=encoding)
        for text, encodings in ENCODINGS_BY_TEXT.items()
        for encoding in encodings
    ],
)
def test_encoding_is_detected(tmp_path, text, encoding):
    assert read_corpus(write_file(tmp_path, text, encoding=encoding), "text").text == text


@pytest.mark.parametrize(
    ("suffix", "encoding"), [(POEMS, "gbk"), (FRENCH, "cp1252")], ids=["gbk", "cp1252"]
)
def test_encoding_is_detected_after_a_long_ascii_prefix(tmp_path, suffix, encoding):
    text = generate_prose(300_000) + suffix
    assert read_corpus(write_file(tmp_path, text, encoding=encoding), "text").text == text


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compressed_file_is_read_and_truncation_is_reported(tmp_path, module):
    compressed = module.compress(generate_prose().encode())
    assert read_corpus(write_file(tmp_path, compressed)).text == generate_prose()
    with pytest.raises(UserError, match=r"truncated\.bin.*corrupt"):
        read_corpus(write_file(tmp_path, compressed[:-40], "truncated.bin"))


@pytest.mark.parametrize("seed", range(25))
def test_text_is_independent_of_newlines_normalization_and_chunk_size(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    expected = "x" + "".join(rng.choices("aé한ệ\n月😀𠮷 [\x1b", k=300))
    content = unicodedata.normalize(rng.choice(["NFC", "NFD"]), expected)
    content = content.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "gb18030"])
    monkeypatch.setattr(decoding, "CHUNK_BYTES", rng.randint(1, 40))
    path = write_file(tmp_path, content, encoding=encoding)
    assert read_corpus(path, "text", encoding).text == expected


def test_invalid_utf8_byte_is_reported_with_its_offset(tmp_path):
    path = write_file(tmp_path, POEMS.encode()[:30] + b"\xff" + POEMS.encode()[30:], "poems.txt")
    with pytest.raises(UserError, match=r"poems\.txt.*at byte 30, in line 1\b.*--encoding"):
        read_corpus(path)
    with pytest.raises(UserError, match="at byte 30"):
        read_corpus(path, encoding="utf-8")


@pytest.mark.parametrize(
    "magic_number",
    [b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"],
    ids=["pdf", "png"],
)
def test_binary_file_is_rejected(tmp_path, magic_number):
    content = magic_number + zlib.compress(generate_prose().encode())
    with pytest.raises(UserError, match=r"binary\.dat is not text"):
        read_corpus(write_file(tmp_path, content, "binary.dat"))


def test_non_text_codec_is_rejected(corpus_file):
    with pytest.raises(UserError, match="--encoding hex"):
        read_corpus(corpus_file, encoding="hex")


def test_size_limit_applies_to_decompressed_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CORPUS_BYTES", 1_000_000)
    with pytest.raises(UserError, match="over the limit"):
        read_corpus(write_file(tmp_path, gzip.compress(b"a" * 20_000_000)))


@pytest.mark.parametrize(("word", "encoding"), [("Łódź", "cp1250"), ("你好", "gbk")])
def test_ambiguous_encoding_is_rejected_with_the_affected_words(tmp_path, word, encoding):
    text = "It was a cold morning, and the train was late again.\n" * 40 + f"{word}\n"
    path = write_file(tmp_path, text, encoding=encoding)
    with pytest.raises(UserError, match=f"{word.encode(encoding).decode('cp1252')}.*--encoding"):
        read_corpus(path)
    assert read_corpus(path, encoding=encoding).text == text


def test_plausible_rare_word_is_decoded_and_shown(tmp_path):
    text = "It was a cold morning, and the train was late again.\n" * 40 + "We met at the café\n"
    corpus = read_corpus(write_file(tmp_path, text, encoding="cp1252"))
    assert corpus.text == text
    assert "café" in corpus.inspection.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        b"plain text\n",
        b"%PDF-1.4\n1 0 obj\n",
        *(POEMS.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16-le", "utf-7", "gb18030")),
        "你好，世界。今天天气很好。".encode("hz"),
        JAPANESE.encode("iso2022_jp"),
    ],
    ids=["ascii", "pdf", "utf-8", "bom", "utf-16", "utf-7", "gb18030", "hz", "iso-2022"],
)
def test_file_in_a_directory_has_the_encoding_of_a_named_one(tmp_path, content):
    path = write_file(tmp_path, content)
    named, discovered = (
        decoding.TextFile(path, path.name, is_discovered=is_discovered).detect_content_type()
        for is_discovered in (False, True)
    )
    assert discovered == named
