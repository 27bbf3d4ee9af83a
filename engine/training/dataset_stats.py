"""The properties of a training set from which hyperparameters are chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.spans import SequenceSpans

_MIN_LARGE_TOKEN_COUNT = 10_000_000
_MAX_SAMPLE_SIZE = 20_000
_MAX_SHORT_TARGET_FRACTION = 0.5


@dataclass(frozen=True)
class DatasetStats:
    corpus: TokenizedCorpus
    spans: SequenceSpans  # the training sequences, or those of a prefix of the corpus
    scale: float = 1  # the size of the training set over the size of `spans`

    @cached_property
    def token_count(self) -> float:
        return self.spans.token_count * self.scale

    @cached_property
    def sample(self) -> SequenceSpans:
        """Evenly spaced sequences, for statistics of their lengths."""
        return self.spans[:: max(1, len(self.spans) // _MAX_SAMPLE_SIZE)]

    @cached_property
    def target_fraction(self) -> float:
        """The fraction of tokens that contribute to the loss."""
        return 1 - int(self.sample.prefix_lengths.sum()) / self.sample.token_count

    @property
    def is_large(self) -> bool:
        return self.token_count >= _MIN_LARGE_TOKEN_COUNT

    @property
    def has_short_targets(self) -> bool:
        """Whether the rows have long inputs and short targets."""
        has_rows = self.corpus.format_handler.has_input_target_rows  # a label is not an input
        return has_rows and self.target_fraction < _MAX_SHORT_TARGET_FRACTION

    @property
    def has_fixed_length_inputs(self) -> bool:
        """Whether the inputs are feature vectors, such as pixels, rather than language."""
        return self.has_short_targets and int(np.ptp(self.sample.prefix_lengths)) == 0
