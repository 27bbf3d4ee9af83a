"""The longest match for one prediction, resolved to the text and indices that the app displays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rnn_tui.engine.inference.backend import Match
from rnn_tui.engine.inference.output_vocabulary import Step


@dataclass(frozen=True, kw_only=True)
class MatchExplanation:
    match: Match
    # The earlier occurrence of the suffix, followed by the token that it predicts.
    source_tokens: tuple[str, ...]
    source_indices: range  # of `source_tokens` in the displayed draft; empty for a prompt's preview
    is_followed: bool  # whether it predicts the displayed token, or else the most probable one

    @classmethod
    def from_match(
        cls, match: Match, prediction: Step, tokens: Sequence[str], position: int
    ) -> Self | None:
        """`match` and `prediction` are for `position`. Return None if the source precedes `tokens`."""
        stop = position - match.distance + 1
        if stop <= 0:  # it is in the item's label
            return None
        start = max(0, stop - 1 - match.length)  # a match may include the BOS, which has no index
        return cls(
            match=match,
            source_tokens=tuple(tokens[start:stop]),
            source_indices=range(start, stop),
            is_followed=tokens[stop - 1] == (prediction.char or prediction.top[0][0]),
        )

    @property
    def predicted_token(self) -> str:
        return self.source_tokens[-1]
