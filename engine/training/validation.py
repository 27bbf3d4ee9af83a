"""Validation with the full softmax. Every sequence starts from a zero state, as a prompt does."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rnn_tui.engine.data.corpus import TokenizedCorpus
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.special_tokens import IGNORE_INDEX
from rnn_tui.engine.data.splits import DatasetSplit
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.checkpoint import ArrayDict
from rnn_tui.engine.model.matches import SequenceMatches
from rnn_tui.engine.training.baselines import compute_baselines
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.device import create_autocast, is_out_of_memory
from rnn_tui.engine.training.losses import cross_entropy, to_output_indices
from rnn_tui.engine.translation import _

_PASSAGE_LENGTH = 256  # plain text is scored in passages of this many targets
_VALIDATION_TOKENS = 16_384  # about the cost of one training step of a large model
_LARGE_VOCAB_SIZE = 2048  # above it, the full softmax dominates the cost of a token
_MIN_LARGE_VOCAB_TOKENS = 2048
_MIN_ROW_COUNT = 400  # for pairs and tags, where a row may be a single prediction
_DIVERGENCE_PROBE_TOKENS = 512  # of the training set, when there is no validation split
_MAX_BATCH_TOKENS = 65_536
_MAX_CPU_BATCH_TOKENS = 8192
_CPU_PADDING_TOKENS = 512  # allowance for padding, so that two batches cover the set
_GPU_LOGIT_ROWS = 8192
_CPU_LOGIT_COUNT = 2**18  # logits per block, so that they stay in the cache
_MIN_CPU_LOGIT_ROWS = 256
_MIN_ACCURACY_FOR_MODEL_SELECTION = 0.5


@dataclass(frozen=True)
class ValidationMetrics:
    loss: float
    accuracy: float | None  # exact match for pairs, and per label for tags

    def is_better_than(self, other: "ValidationMetrics") -> bool:
        """Above 50%, accuracy takes precedence: overconfidence raises the loss as it improves."""
        accuracy = self.accuracy or 0
        other_accuracy = other.accuracy or 0
        if (
            accuracy != other_accuracy
            and max(accuracy, other_accuracy) > _MIN_ACCURACY_FOR_MODEL_SELECTION
        ):
            return accuracy > other_accuracy
        return self.loss < other.loss


class Validator:
    """Scores a fixed, evenly spaced sample that depends on no model, budget or device.

    Without a validation split, the sample is a small part of the training set, which serves only
    to detect divergence, and `baselines` is None.
    """

    def __init__(
        self,
        corpus: TokenizedCorpus,
        split: DatasetSplit,
        model: CharRNN,
        executor: ShardExecutor,
        autocast_dtype: torch.dtype | None,
    ) -> None:
        self._ids = corpus.load_ids()
        self._handler = corpus.format_handler
        self._model = model
        self._executor = executor
        self._device = model.output.weight.device
        self._autocast = partial(create_autocast, self._device, autocast_dtype)
        self.spans = select_validation_sample(corpus, split.validation)
        self.has_validation_set = len(self.spans) > 0
        self.baselines = None
        if self.has_validation_set:
            self.baselines = compute_baselines(corpus, split.train, self.spans)
        else:
            self.spans = select_validation_sample(corpus, split.train, _DIVERGENCE_PROBE_TOKENS)
        self._has_accuracy = self.baselines is not None and self.baselines.accuracy is not None
        self._max_batch_tokens = _MAX_BATCH_TOKENS
        if self._device.type == "cpu":
            half_token_count = self.spans.token_count // 2 + _CPU_PADDING_TOKENS
            self._max_batch_tokens = min(half_token_count, _MAX_CPU_BATCH_TOKENS)

    def evaluate(self) -> ValidationMetrics:
        """Score the model's current weights, in smaller batches after an out-of-memory error."""
        while True:
            batches = list(self.spans.bucket_by_length(self._max_batch_tokens))
            try:
                totals = self._executor.run([partial(self._score_batch, b) for b in batches])
                break
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batches) == len(self.spans):
                    raise UserError(
                        _(
                            "Out of memory in validation, at one sequence of up to {length:,} characters "
                            "per batch. Use a lower --hidden, or --val 0."
                        ).format(length=int(self.spans.lengths.max()))
                    ) from None
            self._max_batch_tokens //= 2
        loss_sum, target_count, correct_count, prediction_count = (
            torch.stack(totals).sum(0).tolist()
        )
        accuracy = correct_count / prediction_count if prediction_count else None
        return ValidationMetrics(loss_sum / target_count, accuracy)

    def evaluate_weights(self, weights: ArrayDict) -> ValidationMetrics:
        """Score `weights`, and then restore the model's current ones."""
        current_weights = self._model.to_numpy_state_dict()
        self._model.load_numpy_state_dict(weights)
        metrics = self.evaluate()
        self._model.load_numpy_state_dict(current_weights)
        return metrics

    @torch.no_grad()
    def _score_batch(self, spans: SequenceSpans) -> Tensor:
        """Return the loss sum and the numbers of targets, correct predictions and predictions."""
        model = self._model
        config = model.config
        length = int(spans.lengths[0])
        matches = SequenceMatches(self._ids, spans, config.match_orders)
        match_window = matches.gather_window(np.arange(len(spans)), 0, length).astype(np.int64)
        match_ids = torch.from_numpy(match_window).to(self._device).permute(1, 2, 0)
        window = spans.gather_window(self._ids, 0, length, config.context_length)
        inputs, target_ids = (torch.from_numpy(array).to(self._device) for array in window)
        targets = to_output_indices(target_ids, config.output_id_offset)
        is_scored = targets != IGNORE_INDEX
        targets = targets[is_scored]
        block_size = _GPU_LOGIT_ROWS
        if self._device.type == "cpu":
            block_size = max(_MIN_CPU_LOGIT_ROWS, _CPU_LOGIT_COUNT // config.output_vocab_size)
        loss_sum = torch.zeros((), device=self._device)
        predictions = []
        with self._autocast():
            layer_outputs, _ = model(
                inputs, model.create_initial_state(len(spans)), match_ids=match_ids
            )
            match_ids = match_ids[is_scored]
            layer_outputs = layer_outputs[is_scored]
            for start in range(0, len(targets), block_size):
                rows = slice(start, start + block_size)
                logits = model.compute_logits(layer_outputs[rows], match_ids[rows])
                loss_sum += cross_entropy(logits, targets[rows])
                if self._has_accuracy:
                    predictions.append(logits.argmax(1))
        is_correct = is_scored.new_zeros(0)
        if predictions:
            is_correct = torch.cat(predictions) == targets
            if self._handler.is_seq2seq:
                # If every teacher-forced argmax is correct, greedy decoding gives the target.
                is_correct_by_position = torch.ones_like(is_scored)
                is_correct_by_position[is_scored] = is_correct
                is_correct = is_correct_by_position.all(0)
        return torch.tensor([loss_sum.item(), len(targets), int(is_correct.sum()), len(is_correct)])


def select_validation_sample(
    corpus: TokenizedCorpus, spans: SequenceSpans, max_tokens: int | None = None
) -> SequenceSpans:
    """Return evenly spaced sequences: about `max_tokens`, by default chosen from the corpus."""
    if corpus.format_handler.is_continuous:  # a passage's first token is only an input
        spans = spans.split_into_chunks(_PASSAGE_LENGTH, overlap=1)
    spans = spans.drop_empty()
    if not len(spans):
        return spans
    min_size = 1
    if max_tokens is None:
        max_tokens = _choose_validation_tokens(corpus)
        if corpus.format_handler.has_input_target_rows:
            min_size = _MIN_ROW_COUNT
    sample_size = min(len(spans), max(min_size, max_tokens * len(spans) // spans.token_count))
    return spans[np.arange(sample_size) * len(spans) // sample_size]


def _choose_validation_tokens(corpus: TokenizedCorpus) -> int:
    vocab_size = int(np.count_nonzero(corpus.metadata.target_counts))
    if vocab_size <= _LARGE_VOCAB_SIZE:
        return _VALIDATION_TOKENS
    return max(_VALIDATION_TOKENS * _LARGE_VOCAB_SIZE // vocab_size, _MIN_LARGE_VOCAB_TOKENS)
