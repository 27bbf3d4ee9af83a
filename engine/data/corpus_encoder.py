"""Reading a corpus with an existing model's vocabulary, for scoring."""

from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.corpus_input import CorpusInput
from rnn_tui.engine.data.corpus_inspector import CorpusInspector
from rnn_tui.engine.data.corpus_reader import open_corpus
from rnn_tui.engine.data.inspection import CorpusInspection
from rnn_tui.engine.data.tokenizer import CharTokenizer, IntArray
from rnn_tui.engine.data_settings import DataSettings


class EncodedCorpus(NamedTuple):
    display_name: str
    ids: IntArray  # in the layout of `inspection.format` and `inspection.labels`; may be empty
    inspection: CorpusInspection


def encode_corpus(
    corpus: CorpusInput,
    settings: DataSettings,
    tokenizer: CharTokenizer,
    training_settings: DataSettings | None,
) -> EncodedCorpus:
    """Read `corpus` as for training. Set `settings.format` to the model's format."""
    arrays: list[IntArray] = [np.zeros(0, np.uint16)]
    with open_corpus(corpus, settings, training_settings=training_settings) as reader:
        inspector = CorpusInspector(reader)
        for chunks in reader.iter_files(reader.source):
            for chunk in chunks:
                inspector.observe_chunk(chunk)
                arrays.append(tokenizer.encode(chunk, reader.rows.tag_sentinels))
        reader.check_skipped_rows()
        inspection = inspector.build_inspection()
    return EncodedCorpus(reader.source.display_name, np.concatenate(arrays), inspection)
