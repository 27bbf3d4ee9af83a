import bz2
import gzip
import io
import lzma
import random
import shlex
import tarfile
import zipfile
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pytest

from rnn_tui.engine import UserError, limits, list_runs
from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.corpus_builder import inspect
from rnn_tui.engine.data.corpus_input import InMemoryCorpus
from rnn_tui.engine.runs.launcher import create_run
from rnn_tui.engine.settings import RunSettings
from tests.engine.data.corpus_helpers import generate_poems, generate_sentences, read_corpus
from tests.helpers import POEMS, generate_names, generate_prose, write_file

PROSE = generate_prose(3000).strip() + "\n"
NAMES = generate_names(40)
WORKBOOK_ROWS = [("id", "text"), (1, "Café now"), (2, "明月")]
SENTENCES = generate_sentences()


def write_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


def stage_run(corpus, **settings):
    job = create_run(corpus, RunSettings.parse(device="cpu", steps=1, **settings))
    job.lease.release()
    return job.run


def test_several_paths_are_one_corpus_and_a_repeated_path_is_read_once(tmp_path):
    paths = [write_file(tmp_path, "second", "b.txt"), write_file(tmp_path, PROSE, "a.txt")]
    assert read_corpus([*paths, paths[0]]).text == "second\n" + PROSE
    assert shlex.split(stage_run(paths).command)[2:4] == list(map(str, paths))


def test_existing_path_overrides_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundled_run = stage_run("char-classes")
    write_file(tmp_path / "char-classes", "\n".join(NAMES), "a.txt")
    corpus = read_corpus("char-classes")
    assert corpus.items == NAMES
    assert "bundled:char-classes" in corpus.inspection.notes[0]
    assert read_corpus("bundled:char-classes").metadata.format == "pairs"
    assert shlex.split(bundled_run.command)[2] == "bundled:char-classes"


@pytest.mark.parametrize(
    ("keywords", "data_format", "preview"),
    [
        ({"text": PROSE.replace("\n", "\r\n")}, "text", [PROSE]),
        ({"items": iter(NAMES)}, "lines", NAMES[:20]),
        ({"items": np.array(NAMES)}, "lines", NAMES[:20]),
        ({"items": ["", "a", "", "", " b", ""]}, "lines", ["a", "b"]),
        ({"items": ["only"]}, "lines", ["only"]),
        ({"items": generate_poems()}, "documents", generate_poems()),
        ({"items": [("one", 1), ("two", 2)]}, "pairs", [["one", "1"], ["two", "2"]]),
        ({"items": [{"a": "x", "b": "y"}], "label_column": "a"}, "lines", ["y"]),
    ],
)
def test_data_is_read_from_memory(keywords, data_format, preview):
    inspection = inspect(**keywords)
    assert (inspection.format, inspection.preview) == (data_format, preview)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "exactly one"),
        ({"text": "a", "items": ["a"]}, "exactly one"),
        ({"items": "abc"}, "items= must be a list"),
        ({"items": {"a": "b"}}, "items= must be a list"),
        ({"items": ["a", b"b"]}, r"items\[1\]"),
        ({"text": ["a"]}, "text= must be a string"),
        ({"text": "a\ud802"}, "surrogate at index 1"),
        ({"items": []}, "no text"),
    ],
)
def test_invalid_in_memory_data_is_refused(keywords, message):
    with pytest.raises(UserError, match=message):
        inspect(**keywords)


def test_command_of_an_in_memory_run_reads_the_same_data():
    run = stage_run(InMemoryCorpus(items=generate_poems()))
    expected_digest = TokenizedCorpus.load(run.directory).metadata.digest
    assert read_corpus(shlex.split(run.command)[2]).metadata.digest == expected_digest


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_archive_is_read_as_a_directory(tmp_path, name):
    members = {
        "texts/b.txt": POEMS.encode("gbk"),
        "texts/a.txt.gz": gzip.compress(PROSE.encode()),
        "texts/credentials.json": b"{}",
        "__MACOSX/texts/._a.txt": b"metadata",
        "../z.png": b"\x89PNG\r\n\x1a\n" + bytes(99),
    }
    path = write_archive(tmp_path / name, members)
    corpus = read_corpus(path)
    assert corpus.text == PROSE + POEMS
    assert corpus.inspection.files == [f"{path}/texts/a.txt.gz", f"{path}/texts/b.txt"]
    reasons = {file.reason for file in corpus.inspection.skipped_files}
    assert reasons == {"credentials", "hidden", "binary"}
    assert read_corpus(path, "text", include="b.*").text == POEMS
    assert not (tmp_path.parent / "z.png").exists()


def test_zip_names_in_a_legacy_encoding_are_decoded(tmp_path):
    label = "唐诗三百首和宋词"
    path = write_archive(tmp_path / "a.zip", {"x" * 16 + ".txt": "\n".join(NAMES)})
    path.write_bytes(path.read_bytes().replace(b"x" * 16, label.encode("gbk")))
    assert read_corpus(path, label_from_filename=True).metadata.labels == [label]


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_archive_counts_against_the_limit_after_decompression(tmp_path, monkeypatch, name):
    path = write_archive(tmp_path / name, {f"{index}.txt": b"a" * 60_000 for index in range(2)})
    monkeypatch.setattr(limits, "MAX_CORPUS_BYTES", 100_000)
    with pytest.raises(UserError, match="over the limit"):
        read_corpus(path)


def test_tar_far_over_the_limit_is_refused_before_the_limit_is_decompressed(tmp_path, monkeypatch):
    rng = random.Random(0)
    members = {f"{index}.txt": rng.randbytes(25_000).hex().encode() for index in range(100)}
    path = write_archive(tmp_path / "a.tgz", members)
    data = path.read_bytes()
    valid_bytes = len(data) // 8  # reading up to the limit would report the corruption instead
    path.write_bytes(data[:valid_bytes] + b"\xff" * (len(data) - valid_bytes))
    monkeypatch.setattr(limits, "MAX_CORPUS_BYTES", 1_000_000)
    with pytest.raises(UserError, match="over the limit"):
        read_corpus(path)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz"])
def test_truncated_archive_is_refused(tmp_path, name):
    path = write_archive(tmp_path / name, {"a.txt": generate_prose().encode()})
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(UserError, match=f"{name} cannot be read: it is corrupt"):
        read_corpus(path)


def test_every_compressed_stream_is_read_or_refused(tmp_path):
    padded = lzma.compress(PROSE.encode()) + bytes(8) + lzma.compress(b"end") + bytes(4)
    assert read_corpus(write_file(tmp_path, padded, "a.xz")).text == PROSE + "end"
    damaged = bz2.compress(PROSE.encode()) + b"X" + bz2.compress(b"end")[1:]
    with pytest.raises(UserError, match=r"a\.bz2.*corrupt"):
        read_corpus(write_file(tmp_path, damaged, "a.bz2"))


def test_docx_is_read_as_text(tmp_path):
    document = docx.Document()
    for sentence in SENTENCES:
        document.add_paragraph(sentence)
    document.add_table(1, 2).cell(0, 1).text = "月"
    document.save(tmp_path / "a.docx")
    corpus = read_corpus(tmp_path / "a.docx")
    assert (corpus.metadata.format, corpus.text) == ("text", "\n".join(SENTENCES) + "\n\t月\n")


def test_xlsx_is_read_as_a_table(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["A cover sheet"])
    sheet = workbook.create_sheet("Poems")
    for row in [["id", "poem"], *enumerate(generate_poems())]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "a.xlsx")
    corpus = read_corpus(tmp_path / "a.xlsx")
    assert (corpus.items, corpus.inspection.ignored_columns) == (generate_poems(), ["id"])
    assert "sheet Poems" in " ".join(corpus.inspection.notes)
    assert read_corpus(tmp_path / "a.xlsx", column=2).items[:2] == ["0", "1"]


def test_xls_is_read_as_a_table():
    corpus = read_corpus(Path(__file__).with_name("workbook.xls"))  # `WORKBOOK_ROWS`, saved by xlwt
    assert (corpus.items, corpus.inspection.ignored_columns) == (["Café now", "明月"], ["id"])


def test_ods_is_read_as_a_table(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in WORKBOOK_ROWS
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="Sheet1">{rows}</table:table>',
    }
    corpus = read_corpus(write_archive(tmp_path / "a.zip", members).rename(tmp_path / "a.ods"))
    assert (corpus.items, corpus.inspection.ignored_columns) == (["Café now", "明月"], ["id"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rtf", r"{\rtf1\ansi\ansicpg1252{\fonttbl\f0 Arial;}\f0 Caf\'e9 {\b now}\par Yes\par}"),
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:02,000\nCafé <i>now</i>\n\n"
            "2\n00:00:03,000 --> 00:00:04,000\nYes\n",
        ),
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000 align:start\n<v Ann>Café<00:01.500><c> now</c>\n\n"
            "NOTE another\ncomment\n\nsecond-cue\n00:03.000 --> 00:04.000\nYes\n",
        ),
        (
            "a.ass",
            "[Script Info]\nTitle: A film\nScriptType: v4.00+\n\n[Events]\n"
            "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
            "Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,Timed by Ann\n"
            "Dialogue: 0,0:00:01.00,0:00:02.00,Default,Ann,0,0,0,,Café {\\i1}now{\\i0}\\NYes\n",
        ),
    ],
    ids=["rtf", "srt", "vtt", "ass"],
)
def test_markup_and_timestamps_are_not_learned(tmp_path, name, content):
    assert read_corpus(write_file(tmp_path, content, name)).text == "Café now\nYes\n"


@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_unsupported_document_is_refused_with_a_way_to_convert_it(tmp_path, encoding):
    epub = write_archive(tmp_path / "a.zip", {"mimetype": "application/epub+zip"})
    with pytest.raises(UserError, match=r"EPUB.*pandoc"):
        read_corpus(epub.rename(tmp_path / "a.epub"), encoding=encoding)
    with pytest.raises(UserError, match=r"PDF.*pdftotext"):
        read_corpus(write_file(tmp_path, "%PDF-1.4\n1 0 obj\n", "a.pdf"), encoding=encoding)


@pytest.mark.parametrize(
    ("text", "validation_text"),
    [(PROSE, POEMS), ("\n".join(NAMES) + "\n", "zed\n月\n")],
    ids=["text", "lines"],
)
def test_val_file_is_the_validation_split_even_inside_the_corpus(
    tmp_path, monkeypatch, text, validation_text
):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "data", text, "train.txt")
    validation_path = write_file(tmp_path / "data", validation_text, "val.txt")
    run = stage_run("data", val_file="data/val.txt")
    train, validation = TokenizedCorpus.load(run.directory).split(None, seed=0)
    assert (train.token_count, validation.token_count) == (len(text), len(validation_text))
    assert validation.starts[0] == len(text)
    assert run.settings.val_file == str(validation_path)


def test_invalid_val_file_leaves_no_run(tmp_path, corpus_file):
    with pytest.raises(UserError, match="not both"):
        stage_run(corpus_file, val_file=corpus_file, val=0.1)
    with pytest.raises(UserError, match="used as --val-file"):
        stage_run(corpus_file, val_file=corpus_file)
    with pytest.raises(UserError, match=r"empty\.txt has no text"):
        stage_run(corpus_file, val_file=write_file(tmp_path, "", "empty.txt"))
    assert list_runs() == []


@pytest.mark.parametrize(
    ("argument", "expected"),
    [(PROSE, "use text="), ("https://example.org/a.txt", "to a file")],
    ids=["text", "url"],
)
def test_text_or_url_in_place_of_a_path_gives_a_short_error(argument, expected):
    with pytest.raises(UserError, match=expected) as error:
        inspect(argument)
    assert len(str(error.value)) < 200


@pytest.mark.parametrize(("name", "content"), [("v.csv", "a\nb\n"), ("v.jsonl", '{"a": "b"}\n')])
def test_table_is_refused_as_the_val_file_of_a_plain_corpus(tmp_path, corpus_file, name, content):
    with pytest.raises(UserError, match="is a table"):
        stage_run(corpus_file, val_file=write_file(tmp_path, content, name))
