"""What the app displays of a session, as values that are safe to read on another thread."""

__lazy_modules__ = ["rnn_tui.engine.inference.chinese"]

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from rnn_tui.engine.drafts.records import SavedFile
from rnn_tui.engine.inference.chinese import to_simplified
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.frozen_draft import FrozenDraft
from rnn_tui.engine.inference.match_explanation import MatchExplanation
from rnn_tui.engine.inference.output_vocabulary import Step

MAX_ALTERNATIVE_COUNT = 60  # as many bars as a very tall terminal shows
_CONTEXT_LENGTH = 60


@dataclass(frozen=True, kw_only=True)
class DisplayedPrediction:
    step: Step
    context: Sequence[str] = ()  # the last tokens before the predicted one
    ruled_out: Sequence[bool] = ()  # by index of `step.top`; empty without constraints
    match_explanation: MatchExplanation | None = None

    @classmethod
    def from_draft(cls, draft: Draft, position: int, *, is_preview: bool = False) -> Self:
        """A preview's prompt changes with each key, and is not in the displayed text."""
        step = draft.get_step(position, MAX_ALTERNATIVE_COUNT)
        tokens = draft.tree.tokens
        explanation = None
        if match := draft.get_match(position):
            explanation = MatchExplanation.from_match(match, step, tokens, position)
        if explanation and is_preview:
            explanation = replace(explanation, source_indices=range(0))
        ruled_out = []
        if draft.planner:
            prompt = "" if is_preview else draft.prompt  # to compile the constraints only once
            ruled_out = draft.planner.find_ruled_out(prompt, position, step)
        context = tokens[max(0, position - _CONTEXT_LENGTH) : position]
        if draft.model.format_handler.has_label_targets:  # a label does not follow the one before
            context = []
        return cls(step=step, context=context, ruled_out=ruled_out, match_explanation=explanation)

    def convert_to_simplified(self) -> Self:
        top = [(to_simplified(token), probability) for token, probability in self.step.top]
        explanation = self.match_explanation
        if explanation:
            source_tokens = tuple(map(to_simplified, explanation.source_tokens))
            explanation = replace(explanation, source_tokens=source_tokens)
        return replace(
            self,
            step=Step(to_simplified(self.step.char), self.step.p, top),
            context=list(to_simplified("".join(self.context))),
            match_explanation=explanation,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class SessionState:
    draft: FrozenDraft | None = None
    draft_id: str | None = None
    draft_name: str = ""
    saved_file: SavedFile | None = None
    label: str | None = None  # the draft's, as are the constraints
    constraints: Constraints = field(default_factory=Constraints)
    is_edited_in_session: bool = False  # false for a reopened draft until it is edited again
    selection: range = range(0)
    prediction: DisplayedPrediction | None = None  # None while the model reads up to the cursor
    has_preview: bool = False
    is_generating: bool = False
    has_pending_input: bool = False
    has_unsaved_changes: bool = False
