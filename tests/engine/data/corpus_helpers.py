import csv
import io
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from rnn_tui.engine.data.corpus import CorpusMetadata
from rnn_tui.engine.data.corpus_builder import build_corpus
from rnn_tui.engine.data.corpus_reader import open_corpus
from rnn_tui.engine.data.inspection import CorpusInspection
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data.tokenizer import CharTokenizer, IntArray
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.setting_spec import parse_settings

SUBJECTS = ["The baker", "Our neighbor", "A fox", "His sister", "The old ferry", "That clerk"]
VERBS = ["lost", "painted", "sold", "repaired", "measured", "buried", "found"]
OBJECTS = ["a brass key", "two kettles", "the north gate", "some rope", "an empty crate"]
ADVERBIALS = ["at noon", "in the fog", "last spring", "for no reason", "behind the mill"]


class LoadedCorpus(NamedTuple):
    text: str  # with SEP as a tab and EOS as a newline
    ids: IntArray
    metadata: CorpusMetadata
    inspection: CorpusInspection

    @property
    def items(self):
        """Each sequence, without its EOS."""
        ends = (self.ids == EOS_ID).nonzero()[0].tolist()
        return [self.text[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]


def read_corpus(corpus, data_format=None, encoding=None, **settings):
    """Tokenize `corpus` as a run does, and return the result in memory."""
    settings = parse_settings(DataSettings, format=data_format, encoding=encoding, **settings)
    with tempfile.TemporaryDirectory() as directory, open_corpus(corpus, settings) as reader:
        tokenized, inspection = build_corpus(reader, Path(directory))
        ids = tokenized.load_ids().copy()
    text = CharTokenizer(tokenized.metadata.tokens).decode(ids)
    return LoadedCorpus(text, ids, tokenized.metadata, inspection)


def store_corpus(corpus, data_format, output_directory, **settings):
    """Tokenize `corpus` into `output_directory`, as a run does."""
    output_directory.mkdir()
    with open_corpus(
        corpus, parse_settings(DataSettings, format=data_format, **settings)
    ) as reader:
        return build_corpus(reader, output_directory)[0]


def generate_table(row_count):
    """Return TSV that is valid as lines, pairs and tags."""
    rng = random.Random(0)
    lengths = [rng.randint(1, 9) for _ in range(row_count)]
    return "".join(f"{'a' * length}\t{'b' * length}\n" for length in lengths)


def generate_sentences(count=40, seed=0):
    rng = random.Random(seed)
    parts = (SUBJECTS, VERBS, OBJECTS, ADVERBIALS)
    return [" ".join(map(rng.choice, parts)) + "." for _ in range(count)]


def generate_poems(count=15, seed=0):
    """Return poems of three short lines."""
    rng = random.Random(seed)
    return [
        f"{rng.choice(SUBJECTS)}\n{rng.choice(VERBS)} {rng.choice(OBJECTS)}\n{rng.choice(ADVERBIALS)}"
        for _ in range(count)
    ]


def format_csv(rows, **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows(rows)
    return output.getvalue()
