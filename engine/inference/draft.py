"""Interactive generation: an editable text of typed and generated tokens, with branches."""

__lazy_modules__ = ["rnn_tui.engine.data.overlap_index", "rnn_tui.engine.inference.draft_planner"]

import math
import time
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from rnn_tui.engine import limits
from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.data.special_tokens import EOS_ID, EOS_SENTINEL, SEP_ID, UNK_ID
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.backend import Match
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.draft_planner import DraftPlanner
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import Sampling, generate_seed
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.inference.path_scorer import PathScorer
from rnn_tui.engine.inference.sampling import (
    create_sample_rng,
    find_copy_outputs,
    sample_output_indices,
)
from rnn_tui.engine.inference.token_tree import TokenNode, TokenTree
from rnn_tui.engine.translation import _

ALTERNATIVE_COUNT = 9  # the default length of `Step.top`
MAX_DRAFT_LENGTH = 2 * limits.MAX_PROMPT_CHARS
_REPEAT_LENGTH = 100
_REPEAT_SEARCH_LENGTH = 300


class Draft:
    """A draft is bound to one model and one label. docs/writing.md lists the public methods."""

    def __init__(self, model: Model, seed: int | None = None, *, label: str | None = None) -> None:
        self.model = model
        self.seed = generate_seed() if seed is None else seed
        self.label = label
        self.prompt = ""  # normalized; each item of a list starts with it
        self.tree = TokenTree()
        get_label_ids = partial(_get_label_ids, model, label, self.seed)
        self.scorer = PathScorer(model, self.tree.active_path, get_label_ids)
        self.planner: DraftPlanner | None = None  # None without constraints
        self.tree.on_path_changed = self._invalidate
        self._overlap_text = ""
        self._overlap_mask = np.zeros(0, bool)  # of `_overlap_text`
        self.seek_rng(0, 0)

    @property
    def text(self) -> str:
        return "".join(self.tree.tokens)

    @property
    def constraints(self) -> Constraints:
        return self.planner.constraints if self.planner else Constraints()

    @property
    def has_pending_input(self) -> bool:
        """Whether the prediction at the cursor is waiting for `process_input`."""
        return self.scorer.find_prediction(self._get_input_length(self.tree.cursor)) is None

    @property
    def is_after_eos(self) -> bool:
        """Whether an item or a prediction ends just before the cursor."""
        return self.tree.get_parent(self.tree.cursor).token_id == EOS_ID

    @property
    def is_finished(self) -> bool:
        """Whether nothing more can be generated at the cursor."""
        cursor = self.tree.cursor
        handler = self.model.format_handler
        if handler.has_label_targets:  # the path is the input, SEP and the labels
            return cursor <= len(self.prompt) or cursor > 2 * len(self.prompt)
        return (handler.has_input_target_rows and self.is_after_eos) or cursor >= MAX_DRAFT_LENGTH

    @property
    def is_repeating(self) -> bool:
        """Whether the last `_REPEAT_LENGTH` generated characters also occur shortly before."""
        nodes = self.tree.active_path[-_REPEAT_SEARCH_LENGTH:]
        tail = "".join([node.text for node in nodes if not node.is_typed])
        return len(tail) > _REPEAT_LENGTH and tail[-_REPEAT_LENGTH:] in tail[:-1]

    # Predictions.

    def choices(self) -> Step:
        """Return the prediction for the cursor's position. `char` is "" at the end of the text."""
        return self.get_step(self.tree.cursor)

    def get_step(self, position: int, alternative_count: int = ALTERNATIVE_COUNT) -> Step:
        path = self.tree.active_path
        node = path[position] if position < len(path) else TokenNode("", UNK_ID, is_typed=False)
        input_length = self._get_input_length(position)
        log_probs = self.scorer.get_prediction(input_length).log_probs
        step = self.model.output_vocabulary.build_step(node.token_id, log_probs, alternative_count)
        if not self.model.format_handler.has_label_targets:
            return step._replace(char=node.text)
        if not input_length:
            return Step(node.text, math.nan, [])
        return step._replace(char=node.text, p=step.top[0][1])

    def get_steps(self) -> list[Step]:
        """Return the prediction for each token of the text."""
        return [self.get_step(position) for position in range(len(self.tree.active_path))]

    def get_probabilities(self) -> list[float]:
        """Return the probabilities of the first tokens, as far as the model has read them."""
        probabilities = self.scorer.probabilities
        input_length = len(self.prompt)
        label_count = len(self.tree.active_path) - input_length - 1
        if self.model.format_handler.has_label_targets and input_length and label_count > 0:
            return [*probabilities[:input_length], 1, *probabilities[:label_count]]
        return list(probabilities)

    def get_match(self, position: int | None = None) -> Match | None:
        """Return the longest match for the prediction at `position`, by default the cursor."""
        if self.model.format_handler.has_label_targets:  # a match predicts an input, not a label
            return None
        position = self.tree.cursor if position is None else position
        return self.scorer.get_prediction(position).state.find_longest_match()

    def get_overlap_mask(self, overlap_index: "CorpusOverlapIndex") -> list[bool]:
        """Return, for each token, whether it is in a long match or an item of the corpus."""
        text = self.text
        if self.model.format_handler.has_multiline_items:
            path = self.tree.active_path
            text = "".join([EOS_SENTINEL if n.token_id == EOS_ID else n.text for n in path])
        self._overlap_mask = overlap_index.update_mask(text, self._overlap_text, self._overlap_mask)
        self._overlap_text = text
        return list(self._overlap_mask.tolist())

    def process_input(self, timeout: float = math.inf) -> None:
        """Run the model up to the cursor, for about `timeout` seconds at most."""
        deadline = time.perf_counter() + timeout
        while self.has_pending_input and time.perf_counter() < deadline:
            self.scorer.advance_toward(self._get_input_length(self.tree.cursor))

    # Edits that keep the following text.

    def insert(self, text: str) -> None:
        """Insert `text` at the cursor."""
        self.replace(self.tree.cursor, self.tree.cursor, text)

    def delete(self, start: int, stop: int) -> None:
        self.replace(start, stop, "")

    def replace(self, start: int, stop: int, text: str, *, merge_undo: bool = False) -> None:
        """Replace the positions from `start` to `stop`. `merge_undo` extends the last undo step."""
        self.splice(start, stop, self.create_typed_nodes(text), merge_undo=merge_undo)

    def splice(
        self, start: int, stop: int, nodes: Sequence[TokenNode], *, merge_undo: bool = False
    ) -> None:
        length = len(self.tree.active_path)
        if self.model.format_handler.has_input_target_rows:
            raise UserError(_("A prediction cannot be edited. Change the prompt instead."))
        if not 0 <= start <= stop <= length:
            message = _("The range {start} to {stop} is outside the draft's 0 to {length}.")
            raise UserError(message.format(start=start, stop=stop, length=length))
        if len(nodes) > stop - start and length + len(nodes) - (stop - start) > MAX_DRAFT_LENGTH:
            message = _("A draft is limited to {limit:,} characters.")
            raise UserError(message.format(limit=MAX_DRAFT_LENGTH))
        if nodes or start < stop:
            if not merge_undo:
                self.tree.push_undo()
            self.tree.splice(start, stop, nodes)

    # Edits that start a branch, unless the cursor is at the end.

    def type(self, text: str) -> None:
        """Continue from the cursor with `text`, normalized like a prompt."""
        self._advance(self.create_typed_nodes(text))

    def write(self, sampling: Sampling, length: int) -> None:
        """Generate up to `length` characters from the cursor."""
        for _index in range(length):
            if not self.generate_token(sampling):
                break

    def pick(self, rank: int) -> None:
        """Continue from the cursor with the alternative `choices().top[rank]`."""
        if self.model.format_handler.has_label_targets or self.is_finished:
            return
        # By index, because EOS and a literal newline are both displayed as "\n".
        log_probs = self.scorer.get_prediction(self.tree.cursor).log_probs
        indices = self.model.output_vocabulary.rank_indices(
            log_probs, max(ALTERNATIVE_COUNT, rank + 1)
        )
        if 0 <= rank < len(indices):
            self.tree.push_undo()
            self.tree.advance(self.create_node(indices[rank] + self.model.config.output_id_offset))

    def generate_token(self, sampling: Sampling) -> bool:
        """Generate one token at the cursor. Return whether generation can continue."""
        handler = self.model.format_handler
        if self.is_finished:
            return False
        if handler.has_label_targets:
            input_position = self.tree.cursor - len(self.prompt) - 1
            label = self.get_step(input_position).top[0][0]
            text = label + self.model.output_vocabulary.separator
            self.tree.advance(TokenNode(text, UNK_ID, is_typed=False))
            return True
        if handler.generates_items and self.is_after_eos:
            self.type(self.prompt)
        if (token_id := self._sample_token_id(sampling)) is not None:
            self.tree.advance(self.create_node(token_id))
        if self.planner:
            self.planner.confirm_token(sampling)
        if token_id == EOS_ID:  # use the stream that `Model.sample` uses for the next item
            self.seek_rng(self.item_index + 1, 0)
        if self.planner and handler.is_continuous:
            return self.planner.has_planned_tokens
        return True

    # Navigation and settings.

    def move(self, to: int) -> None:
        """Move the cursor to position `to`."""
        self.tree.move(to)

    def flip(self, by: int) -> None:
        """Switch to the next (1) or the previous (-1) branch at the nearest fork."""
        self.tree.switch_branch(by)

    def undo(self) -> bool:
        """Undo the last edit. Return False if there is none."""
        return self.tree.undo()

    def redo(self) -> bool:
        """Apply the last undone edit again. Return False if there is none."""
        return self.tree.redo()

    def set_prompt(self, prompt: str) -> None:
        """Replace the whole draft with `prompt`, keeping the predictions of their common prefix."""
        nodes = self.create_typed_nodes(prompt)
        self.prompt = "".join([node.text for node in nodes])
        if self.model.format_handler.has_input_target_rows:
            nodes.append(TokenNode("\n", SEP_ID, is_typed=True))
        prefix_length = 0
        for current, node in zip(self.tree.active_path, nodes, strict=False):
            if (current.text, current.token_id) != (node.text, node.token_id):
                break
            prefix_length += 1
        self.tree.truncate(prefix_length)
        self._advance(nodes[prefix_length:])

    def set_constraints(self, constraints: Constraints, length: int | None = None) -> None:
        """Constrain the item at the cursor and later ones or, in plain text, what is generated next.

        Call it before `set_prompt` for the first sample to include the prompt, as in `Model.sample`.
        """
        if constraints.is_empty:
            self.planner = None
        elif not self.planner or (self.constraints, self.planner.length) != (constraints, length):
            self.planner = DraftPlanner(self.model, self.tree, constraints, length)

    def seek_rng(self, item_index: int, draw_count: int) -> None:
        """Restore the random stream to where it is after `draw_count` tokens of that item."""
        self.item_index = item_index
        self.draw_count = draw_count
        self._rng = create_sample_rng(self.seed, item_index)
        for _index in range(min(draw_count, 10 * MAX_DRAFT_LENGTH)):
            self._rng.random()

    def create_node(self, token_id: int) -> TokenNode:
        """Return a node for a generated token."""
        text = self.model.tokenizer.id_to_token[token_id]
        if token_id == EOS_ID:
            text = self.model.format_handler.item_terminator
        return TokenNode(text, token_id, is_typed=False)

    def create_typed_nodes(self, text: str) -> list[TokenNode]:
        text = self.model.fit(text, whole=True).text
        pairs = zip(text, self.model.encode(text).tolist(), strict=True)
        return [TokenNode(char, token_id, is_typed=True) for char, token_id in pairs]

    def _advance(self, nodes: Iterable[TokenNode]) -> None:
        for node in nodes:
            self.tree.advance(node)

    def _invalidate(self, position: int) -> None:
        self.scorer.invalidate(position)
        if self.planner:
            self.planner.invalidate(position)

    def _get_input_length(self, position: int) -> int:
        """Return how many tokens the model reads for the prediction at `position`."""
        if not self.model.format_handler.has_label_targets:
            return position
        # A label is predicted after its input character. SEP and the end show the last label's.
        length = len(self.tree.active_path)
        if not self.prompt:
            return min(position + 1, length) if length > 1 else 0
        position = min(position, length - 1)
        if position > len(self.prompt):
            return position - len(self.prompt)
        return min(position + 1, len(self.prompt))

    def _sample_token_id(self, sampling: Sampling) -> int | None:
        prediction = self.scorer.get_prediction(self.tree.cursor)
        if self.planner:
            return self.planner.pop_token_id(self.prompt, prediction, sampling, self._rng)
        self.draw_count += 1
        copy_outputs = find_copy_outputs(self.model.config, prediction.state)
        (index,) = sample_output_indices(
            prediction.log_probs[None], sampling, [self._rng.random()], copy_outputs
        )
        return int(index) + self.model.config.output_id_offset


def _get_label_ids(model: Model, label: str | None, seed: int, item_index: int) -> Sequence[int]:
    return list(model.encode_label(model.resolve_label(label, seed, item_index)))
