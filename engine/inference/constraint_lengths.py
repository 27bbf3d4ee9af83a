"""The lengths at which constraints can be satisfied, and the reason when there is none."""

import itertools
from dataclasses import dataclass

from rnn_tui.engine import limits
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.constraint_automaton import DEAD_STATE, ConstraintAutomaton, Layer
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.translation import _

MAX_CONSTRAINED_LENGTH = limits.MAX_PROMPT_CHARS  # new characters of one sample


class UnsatisfiableError(UserError):
    """No text of any length satisfies the constraints."""


@dataclass(frozen=True, kw_only=True)
class LengthLimits:
    """Each property counts new characters, without the prompt."""

    constraints: Constraints
    prompt_length: int
    requested_length: int | None  # `--length`
    default_length: int
    generates_eos: bool

    @property
    def minimum(self) -> int:
        return max(0, (self.constraints.min_length or 0) - self.prompt_length)

    @property
    def maximum(self) -> int | None:
        """The lower of `--length` and `--max-length`, if either is given."""
        maxima = [] if self.requested_length is None else [self.requested_length]
        if self.constraints.max_length is not None:
            maxima.append(self.constraints.max_length - self.prompt_length)
        return min(maxima, default=None)

    def select_layers(self, automaton: ConstraintAutomaton) -> list[Layer]:
        """Return a layer per position up to the maximum length, or raise `UserError` with the cause."""
        if automaton.initial_state == DEAD_STATE:
            message = _("No sample that starts with the prompt satisfies --match or --template.")
            raise UserError(message)
        shortest_length = self._find_shortest_length(automaton)
        maximum = self.maximum
        if maximum is not None and shortest_length > maximum:
            raise self._create_too_long_error(shortest_length)
        if maximum is None:
            maximum = self.default_length
            if 2 * shortest_length > maximum:  # otherwise the end of the text would be forced
                maximum += shortest_length
        elif maximum > MAX_CONSTRAINED_LENGTH and not self.generates_eos:
            message = _(
                "A constrained sample has at most {limit:,} new characters, not {length:,}."
            )
            raise UserError(message.format(limit=MAX_CONSTRAINED_LENGTH, length=maximum))
        layer_count = 1 + min(maximum, MAX_CONSTRAINED_LENGTH)
        return list(itertools.islice(automaton.iter_layers(), layer_count))

    def _find_shortest_length(self, automaton: ConstraintAutomaton) -> int:
        longest_length = None  # of those below the minimum
        layers = itertools.islice(automaton.iter_layers(), 1 + MAX_CONSTRAINED_LENGTH)
        first_lengths: dict[Layer, int] = {}
        for length, layer in enumerate(layers):
            if layer.is_accepting.any():
                if length >= self.minimum:
                    return length
                longest_length = length
            cycle_start = first_lengths.setdefault(layer, length)
            if cycle_start < length and (longest_length is None or longest_length < cycle_start):
                break  # the layers repeat, and none of them accepts
        if longest_length is None:
            message = _("No text in this model's vocabulary satisfies all of the constraints.")
            raise UnsatisfiableError(message)
        message = _(
            "The longest sample that satisfies the constraints has {length:,} characters, fewer "
            "than --min-length {minimum}."
        )
        raise UserError(
            message.format(
                length=self.prompt_length + longest_length, minimum=self.constraints.min_length
            )
        )

    def _create_too_long_error(self, shortest_length: int) -> UserError:
        if self.maximum == self.requested_length:
            message = _(
                "The constraints need {length:,} new characters, more than --length {limit}."
            )
            return UserError(message.format(length=shortest_length, limit=self.requested_length))
        message = _(
            "The shortest sample that has the prompt and satisfies the constraints has {length:,} "
            "characters, more than --max-length {limit}."
        )
        length = self.prompt_length + shortest_length
        return UserError(message.format(length=length, limit=self.constraints.max_length))
