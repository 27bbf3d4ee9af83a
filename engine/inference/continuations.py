"""Several short continuations of a draft, sampled in one batch for the user to choose from."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.generation import generate_sequences
from rnn_tui.engine.inference.options import COUNT_SPEC, Sampling, generate_seed
from rnn_tui.engine.inference.sampling import create_sample_rng
from rnn_tui.engine.translation import _

DEFAULT_CONTINUATION_COUNT = 8
# In columns, where a wide character has two, so that Chinese phrases have half the characters.
_MIN_PHRASE_WIDTH = 12
_MAX_PHRASE_WIDTH = 60
_OVERSAMPLING_FACTOR = 2  # to replace duplicates
_PHRASE_END = re.compile(r"[\n.,;:!?。，；：！？]")


@dataclass(frozen=True)
class Continuation:
    text: str
    token_ids: tuple[int, ...]


def sample_continuations(
    draft: Draft,
    sampling: Sampling | None = None,
    *,
    count: int = DEFAULT_CONTINUATION_COUNT,
    seed: int | None = None,
) -> list[Continuation]:
    """Return up to `count` distinct phrases that continue from the cursor. `draft` is unchanged."""
    COUNT_SPEC.validate(count)
    if draft.model.format_handler.has_input_target_rows:
        raise UserError(_("Continuations need a model of text, a list or documents."))
    seed = generate_seed() if seed is None else seed
    continuations: dict[str, Continuation] = {}
    for ids in _iter_sequences(draft, sampling or Sampling(), _OVERSAMPLING_FACTOR * count, seed):
        tokens = [draft.create_node(token_id).text for token_id in ids]
        length = _find_phrase_length(tokens)
        if text := "".join(tokens[:length]):
            continuations.setdefault(text, Continuation(text, tuple(ids[:length])))
        if len(continuations) == count:
            break
    return list(continuations.values())


def insert_continuation(draft: Draft, continuation: Continuation) -> None:
    """Insert `continuation` at the cursor, and keep the text that follows."""
    nodes = [draft.create_node(token_id) for token_id in continuation.token_ids]
    draft.splice(draft.tree.cursor, draft.tree.cursor, nodes)


def _iter_sequences(draft: Draft, sampling: Sampling, count: int, seed: int) -> Iterator[list[int]]:
    prediction = draft.scorer.get_prediction(draft.tree.cursor)
    rngs = [create_sample_rng(seed, index) for index in range(count)]
    if draft.planner:
        for rng in rngs:
            yield draft.planner.sample_ids(draft.prompt, prediction, sampling, rng)
        return
    rows = np.zeros(count, int)
    for ids in generate_sequences(
        draft.model.backend, prediction.log_probs[None][rows], prediction.state.select_rows(rows),
        sampling, rngs, _MAX_PHRASE_WIDTH,
    ):  # fmt: skip
        yield [*ids, EOS_ID] if len(ids) < _MAX_PHRASE_WIDTH else ids


def _find_phrase_length(tokens: list[str]) -> int:
    """Return the token count up to the first phrase end or, if that is too far, the last space."""
    width = 0
    word_end = 0
    for index, token in enumerate(tokens):
        width += 2 if unicodedata.east_asian_width(token[0]) in ("W", "F") else 1
        if width >= _MIN_PHRASE_WIDTH and _PHRASE_END.match(token):
            return index + 1
        if width >= _MIN_PHRASE_WIDTH and token == " ":
            word_end = index
        if width >= _MAX_PHRASE_WIDTH:
            return word_end or index + 1
    return len(tokens)
