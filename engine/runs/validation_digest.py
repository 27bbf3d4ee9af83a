"""The digest that tells whether two runs' validation losses were measured on the same text."""

import hashlib
import json

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT

_DIGEST_LENGTH = 16  # hexadecimal digits


def compute_validation_digest(corpus: TokenizedCorpus, spans: SequenceSpans) -> str:
    """Hash the inputs and targets of the sequences that the validator scores.

    It hashes tokens and not their ids, which differ in a fine-tuned model or for another corpus.
    """
    ids = corpus.load_ids()
    tokens = [*range(SPECIAL_TOKEN_COUNT), *corpus.metadata.tokens]
    digest = hashlib.sha256()
    for start, target_start, length, prefix_length in zip(
        spans.starts.tolist(),
        spans.target_starts.tolist(),
        spans.lengths.tolist(),
        spans.prefix_lengths.tolist(),
        strict=True,
    ):
        inputs = ids[start : start + length - 1].tolist()
        targets = ids[target_start + prefix_length : target_start + length].tolist()
        sequence = [[tokens[token_id] for token_id in part] for part in (inputs, targets)]
        digest.update(json.dumps(sequence).encode())
    return digest.hexdigest()[:_DIGEST_LENGTH]
