"""Translating distributions over the output layer to tokens and probabilities."""

import math
from typing import NamedTuple

import numpy as np

from rnn_tui.engine.data.tokenizer import CharTokenizer
from rnn_tui.engine.inference.backend import FloatArray
from rnn_tui.engine.model.config import ModelConfig

_MAX_SORT_SIZE = 512  # above it, a partial sort is faster


class Step(NamedTuple):
    """A token with the model's own probabilities, before temperature, top-k and top-p."""

    char: str  # "\n" for the EOS that ends an item
    p: float
    top: list[tuple[str, float]]  # the most probable tokens at this position, in descending order


class OutputVocabulary:
    def __init__(self, tokenizer: CharTokenizer, config: ModelConfig, *, has_labels: bool) -> None:
        self.tokens = tokenizer.id_to_token[config.output_ids]  # by output index
        label_indices = [index for index, token in enumerate(self.tokens) if len(token) > 1]
        # A model fine-tuned from a tags model still has its labels, which must not appear in text.
        self.masked_indices = [] if has_labels else label_indices
        self.separator = " " if has_labels and label_indices else ""  # between generated tokens
        self._id_to_token = tokenizer.id_to_token
        self._id_offset = config.output_id_offset
        self._newline_indices = [index for index, token in enumerate(self.tokens) if token == "\n"]

    def decode(self, ids: list[int]) -> str:
        return self.separator.join([self._id_to_token[token_id] for token_id in ids])

    def get_probability(self, token_id: int, log_probs: FloatArray) -> float:
        """Return NaN for a token that the output layer does not cover."""
        index = token_id - self._id_offset
        return math.exp(log_probs[index]) if 0 <= index < len(log_probs) else math.nan

    def build_step(self, token_id: int, log_probs: FloatArray, alternative_count: int) -> Step:
        probability = self.get_probability(token_id, log_probs)
        top_indices = self.rank_indices(log_probs, alternative_count)
        top = [(self.tokens[i], math.exp(log_probs[i])) for i in top_indices]
        return Step(self._id_to_token[token_id], probability, top)

    def rank_indices(self, log_probs: FloatArray, count: int) -> list[int]:
        """Return the `count` most probable output indices, in descending order."""
        if not count:
            return []
        if len(log_probs) > _MAX_SORT_SIZE and count < _MAX_SORT_SIZE:
            candidates = np.argpartition(-log_probs, count)[:count]
            indices = candidates[np.argsort(-log_probs[candidates])]
        else:
            indices = np.argsort(-log_probs)[:count]
        if self.masked_indices:
            indices = indices[log_probs[indices] > -np.inf]
        return list(indices.tolist())

    def to_distribution(self, log_probs: FloatArray) -> dict[str, float]:
        probabilities = np.exp(log_probs).tolist()
        distribution = dict(zip(self.tokens, probabilities, strict=True))
        if self._newline_indices:  # EOS and a literal newline share this key
            distribution["\n"] = sum(probabilities[index] for index in self._newline_indices)
        for index in self.masked_indices:
            del distribution[self.tokens[index]]
        return distribution
