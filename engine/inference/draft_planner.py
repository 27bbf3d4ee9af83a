"""Constrained generation in a draft. Lookahead plans a whole sample, which is revealed by token."""

__lazy_modules__ = ["rnn_tui.engine.inference.constrained_sampler"]

from collections import deque
from contextlib import suppress
from random import Random
from typing import NamedTuple

from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.constrained_sampler import ConstrainedSampler
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.inference.path_scorer import Prediction
from rnn_tui.engine.inference.token_tree import TokenTree

_MAX_SAMPLER_COUNT = 2  # for the draft's prompt, and for none


class _Sample(NamedTuple):
    sampler: "ConstrainedSampler"
    start: int  # its position in the draft
    continuation: str  # its text so far, after the prompt


class DraftPlanner:
    """A sample is the item at the cursor. In plain text, each sample starts where the last ended."""

    def __init__(
        self, model: Model, tree: TokenTree, constraints: Constraints, length: int | None
    ) -> None:
        """`length` limits a sample's new characters. The first sample starts at the cursor."""
        self.constraints = constraints
        self.length = length
        self._model = model
        self._tree = tree
        self._samplers: dict[str, ConstrainedSampler | str] = {}  # by prompt; or the error
        self._sample_starts = [tree.cursor]  # ascending; only for plain text
        self._planned_ids: deque[int] = deque()
        self._plan_key: tuple[int, int, Sampling] | None = None

    @property
    def has_planned_tokens(self) -> bool:
        return bool(self._planned_ids)

    def invalidate(self, position: int) -> None:
        self._sample_starts = [start for start in self._sample_starts if start <= position]

    def pop_token_id(
        self, prompt: str, prediction: Prediction, sampling: Sampling, rng: Random
    ) -> int | None:
        """Return the next token, planning again after an edit. None if the sample is complete."""
        if not self._planned_ids or self._plan_key != self._get_plan_key(sampling):
            self._planned_ids.clear()
            self._mark_sample_start(self._resolve_sample(prompt, self._tree.cursor).start)
            self._planned_ids += self.sample_ids(prompt, prediction, sampling, rng)
        return self._planned_ids.popleft() if self._planned_ids else None

    def confirm_token(self, sampling: Sampling) -> None:
        """Call this after adding the result of `pop_token_id` to the tree."""
        self._plan_key = self._get_plan_key(sampling)
        if not self._planned_ids:
            self._mark_sample_start(self._tree.cursor)

    def sample_ids(
        self, prompt: str, prediction: Prediction, sampling: Sampling, rng: Random
    ) -> list[int]:
        """Return tokens from the cursor to the end of a sample that satisfies the constraints."""
        sampler, _start, continuation = self._resolve_sample(prompt, self._tree.cursor)
        return sampler.sample_continuation(
            continuation, prediction.log_probs, prediction.state, sampling, rng
        )

    def find_ruled_out(self, prompt: str, position: int, step: Step) -> list[bool]:
        """Return, for each entry of `step.top`, whether the constraints forbid it at `position`."""
        with suppress(UserError):  # generation reports it
            sampler, _start, continuation = self._resolve_sample(prompt, position)
            return sampler.find_ruled_out(continuation, step.top)
        return [True] * len(step.top)

    def _get_plan_key(self, sampling: Sampling) -> tuple[int, int, Sampling]:
        return self._tree.change_count, self._tree.cursor, sampling

    def _mark_sample_start(self, position: int) -> None:
        if self._model.format_handler.is_continuous:
            self._sample_starts = sorted({*self._sample_starts, position})

    def _find_sample_start(self, position: int) -> int:
        if self._model.format_handler.is_continuous:
            starts = (start for start in self._sample_starts if start <= position)
            return max(starts, default=position)
        path = self._tree.active_path
        while position and path[position - 1].token_id not in (EOS_ID, SEP_ID):
            position -= 1
        return position

    def _resolve_sample(self, prompt: str, position: int) -> _Sample:
        handler = self._model.format_handler
        start = self._find_sample_start(position)
        text = "".join(self._tree.tokens[start:position])
        if not handler.has_input_target_rows:
            if not text.startswith(prompt) or (handler.is_continuous and start):
                prompt = ""
            text = text.removeprefix(prompt)
        sampler = self._get_sampler(prompt)
        if handler.is_continuous and text and not sampler.get_allowed_outputs(text).any():
            # Typed text has completed the sample, or has left it.
            return _Sample(self._get_sampler(""), position, "")
        return _Sample(sampler, start, text)

    def _get_sampler(self, prompt: str) -> "ConstrainedSampler":
        """A failure is cached too: it can take seconds, and each displayed prediction calls this."""
        if prompt not in self._samplers:
            if len(self._samplers) == _MAX_SAMPLER_COUNT:
                self._samplers.clear()
            try:
                self._samplers[prompt] = self._model.compile_constraints(
                    self.constraints, prompt, length=self.length
                )
            except UserError as error:
                self._samplers[prompt] = str(error)
        sampler = self._samplers[prompt]
        if isinstance(sampler, str):
            raise UserError(sampler)
        return sampler
