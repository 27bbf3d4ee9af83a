"""Sampling under constraints: the entry point for `Model.sample` and for drafts."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import FloatArray, RecurrentState
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.constraint_automaton import BoolArray, ConstraintAutomaton
from rnn_tui.engine.inference.constraint_lengths import LengthLimits, UnsatisfiableError
from rnn_tui.engine.inference.constraints import TEMPLATE_WILDCARD, Constraints
from rnn_tui.engine.inference.lookahead import Endings, LookaheadTable
from rnn_tui.engine.inference.model_statistics import get_model_statistics
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.particle_filter import Cursor, ParticleFilter
from rnn_tui.engine.inference.sampling import generate_tokens, is_greedy
from rnn_tui.engine.translation import _

# The search for one sample ends at either limit. The first attempt always runs to its end.
_MAX_ATTEMPT_COUNT = 200
_SEARCH_TIMEOUT_SECONDS = 4  # of CPU time
_TEMPERATURE_RAMP_START = 40  # the attempt from which the temperature rises linearly from 1
# Nats. A margin of 0 is exact rejection sampling, and a wider one needs fewer attempts.
_INITIAL_NOVELTY_MARGIN = 2.0
_NOVELTY_MARGIN_PER_ATTEMPT = 0.1
_MAX_LISTED_CHARS = 8
_INITIAL_ROW = 1  # row 0 of each layer is the dead state


class ConstrainedSampler:
    """A `continuation` is the part of a sample between the prompt and the current position."""

    def __init__(
        self, model: BaseModel, constraints: Constraints, prompt: str, length: int | None
    ) -> None:
        """Raise `UserError` with the cause if no sample can satisfy `constraints`."""
        handler = model.format_handler
        if handler.has_label_targets:
            message = _("Constraints apply to generated text, and {name} is a model of tags.")
            raise UserError(message.format(name=model.name))
        self._model = model
        self._prefix = model.get_sample_prefix(prompt)
        self._tokens = _list_output_chars(model)
        self._output_indices = {char: index for index, char in enumerate(self._tokens) if char}
        eos_index = EOS_ID - model.config.output_id_offset if handler.generates_eos else None
        newline_index = None if handler.generates_eos else self._output_indices.get("\n")

        template_chars = (constraints.template or "")[len(self._prefix) :]
        self._check_chars("--template", template_chars.replace(TEMPLATE_WILDCARD, ""))
        self._check_chars("--stop", "".join(constraints.stop_texts))
        automaton = ConstraintAutomaton(constraints, self._prefix, self._tokens)
        self._pattern = automaton.pattern
        length_limits = LengthLimits(
            constraints=constraints,
            prompt_length=len(self._prefix),
            requested_length=None if length is None else model.resolve_length(length),
            default_length=model.resolve_length(None),
            generates_eos=handler.generates_eos,
        )
        try:
            layers = length_limits.select_layers(automaton)
        except UnsatisfiableError:
            if self._pattern:
                literals = self._pattern.list_literals()
                self._check_chars("--match", [c for c in literals if c not in self._prefix])
            raise
        self._table = LookaheadTable(
            layers,
            length_limits.minimum,
            automaton.token_classes,
            Endings(eos_index, newline_index),
            get_model_statistics(model, prompt),
        )
        self._eos_index = eos_index
        self._particle_filter = ParticleFilter(
            model.backend, self._table, self._tokens, self._is_valid, self._is_viable
        )

    def sample_continuation(
        self,
        continuation: str,
        log_probs: FloatArray,
        state: RecurrentState,
        sampling: Sampling,
        rng: Random,
        check_cancelled: Callable[[], object] = lambda: None,
    ) -> list[int]:
        """Return the token ids that complete the sample, with EOS if the format has one.

        `log_probs`, [outputs], and `state` are the model's after `continuation`.
        """
        row = self._find_row(continuation)
        if row is None:
            raise UserError(_("The text before the cursor cannot satisfy the constraints."))
        cursor = Cursor(continuation, row, log_probs[None], state)
        text = self._search(cursor, self._particle_filter, sampling, rng, check_cancelled)
        if text is None:
            message = _(
                "Found no sample that satisfies --match. Its anchors, lookarounds or backreferences "
                "are impossible, or too improbable for this model."
            )
            raise UserError(message)
        ids = [self._model.tokenizer.token_to_id[char] for char in text[len(continuation) :]]
        return ids if self._eos_index is None else [*ids, EOS_ID]

    def sample_novel_text(
        self,
        log_probs: FloatArray,
        state: RecurrentState,
        sampling: Sampling,
        rng: Random,
        is_novel: Callable[[str], bool],
        check_cancelled: Callable[[], object],
    ) -> str | None:
        """Return a whole continuation that also satisfies `is_novel`, or None if none is found."""
        particle_filter = replace(self._particle_filter, is_novel=is_novel)
        cursor = Cursor("", _INITIAL_ROW, log_probs[None], state)
        return self._search(cursor, particle_filter, sampling, rng, check_cancelled)

    def get_allowed_outputs(self, continuation: str) -> BoolArray:
        """Return, by output index, whether a valid sample can have that output next."""
        row = self._find_row(continuation)
        if row is None:
            return np.zeros(len(self._tokens), bool)
        step = self._table.steps[len(continuation)]
        is_symbol_allowed: BoolArray = np.isfinite(step.log_values[row]) & ~step.is_end[row]
        is_allowed = is_symbol_allowed[self._table.symbols]
        if self._eos_index is not None:
            can_end = step.is_end[row, self._table.symbols[self._eos_index]]
            is_allowed[self._eos_index] = can_end and self._is_valid(continuation)
        return is_allowed

    def find_ruled_out(self, continuation: str, top: Sequence[tuple[str, float]]) -> list[bool]:
        """Return, for each entry of a `Step.top`, whether the constraints rule it out.

        EOS and a document's newline are both "\\n", which is ruled out only if both are.
        """
        is_allowed = self.get_allowed_outputs(continuation)
        can_end = self._eos_index is not None and is_allowed[self._eos_index]

        def is_char_allowed(char: str) -> bool:
            if char == "\n" and can_end:
                return True
            index = self._output_indices.get(char)
            return index is not None and is_allowed[index] and self._is_viable(continuation + char)

        return [not is_char_allowed(char) for char, _probability in top]

    def _find_row(self, continuation: str) -> int | None:
        """Return the row of the table after `continuation`, or None if that is ruled out."""
        row = _INITIAL_ROW
        for position, char in enumerate(continuation):
            if char not in self._output_indices:
                return None
            step = self._table.steps[position]
            symbol = self._table.symbols[self._output_indices[char]]
            if step.is_end[row, symbol] or step.log_values[row, symbol] == -np.inf:
                return None
            row = int(step.next_rows[row, symbol])
        return row

    def _try_unconstrained(
        self, cursor: Cursor, sampling: Sampling, rng: Random, check_cancelled: Callable[[], object]
    ) -> str | None:
        """Return the text of plain sampling if the table accepts it."""
        steps = self._table.steps[len(cursor.text) :]
        decoded = generate_tokens(
            self._model.backend, cursor.log_probs, cursor.state, sampling, [rng], len(steps)
        )
        chars = [cursor.text]
        row = cursor.row
        for step, generated in zip(steps, decoded, strict=False):
            check_cancelled()
            index = int(generated.ids[0]) - self._model.config.output_id_offset
            symbol = self._table.symbols[index]
            if step.is_end[row, symbol]:
                return "".join(chars)
            if step.log_values[row, symbol] == -np.inf:
                break
            chars.append(self._tokens[index])
            row = int(step.next_rows[row, symbol])
        return None

    def _search(
        self,
        cursor: Cursor,
        particle_filter: ParticleFilter,
        sampling: Sampling,
        rng: Random,
        check_cancelled: Callable[[], object],
    ) -> str | None:
        """An attempt fails only if the pattern or novelty rejects texts that the automaton accepts."""
        # A plain sample that is valid already has the conditional distribution.
        text = self._try_unconstrained(cursor, sampling, rng, check_cancelled)
        if text is not None and self._is_valid(text) and particle_filter.is_novel(text):
            return text
        # Greedy decoding gives the same text for every seed.
        generator = np.random.default_rng(0 if is_greedy(sampling) else rng.getrandbits(64))
        deadline = time.thread_time() + _SEARCH_TIMEOUT_SECONDS
        for attempt_index in range(_MAX_ATTEMPT_COUNT):
            if attempt_index >= _TEMPERATURE_RAMP_START:  # only improbable texts remain
                sampling = Sampling(temperature=attempt_index / _TEMPERATURE_RAMP_START)
            margin = _INITIAL_NOVELTY_MARGIN + _NOVELTY_MARGIN_PER_ATTEMPT * attempt_index
            text = particle_filter.sample_text(cursor, sampling, generator, margin, check_cancelled)
            if text is not None or time.thread_time() > deadline:
                break
        return text

    def _is_valid(self, continuation: str) -> bool:
        return self._pattern is None or self._pattern.is_full_match(self._prefix + continuation)

    def _is_viable(self, continuation: str) -> bool:
        return self._pattern is None or self._pattern.is_viable_prefix(self._prefix, continuation)

    def _check_chars(self, flag: str, chars: Iterable[str]) -> None:
        """Raise `UserError` if the model cannot generate one of `chars`."""
        missing_chars = [char for char in dict.fromkeys(chars) if char not in self._output_indices]
        if not missing_chars:
            return
        del missing_chars[_MAX_LISTED_CHARS:]
        entries = ", ".join(f"{char!r} (U+{ord(char):04X})" for char in missing_chars)
        message = _(
            "{flag} needs characters that are not in this model's output vocabulary: {chars}."
        )
        sentences = [message.format(flag=flag, chars=entries)]
        replacements = self._model.tokenizer.normalize_prompt("".join(missing_chars)).replacements
        if replacements:
            variants = ", ".join(f"{char} → {variant}" for char, variant in replacements.items())
            sentences.append(_("It has these variants: {variants}.").format(variants=variants))
        raise UserError(" ".join(sentences))


def _list_output_chars(model: BaseModel) -> list[str]:
    """Return the character of each output, or "" for a special token or a tags model's label."""
    entries = enumerate(model.output_vocabulary.tokens, model.config.output_id_offset)
    return [
        token if token_id >= SPECIAL_TOKEN_COUNT and len(token) == 1 else ""
        for token_id, token in entries
    ]
