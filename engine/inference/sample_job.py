"""The samples of one prompt and seed, as whole texts or token by token."""

__lazy_modules__ = ["rnn_tui.engine.inference.constrained_sampler"]

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference import generation
from rnn_tui.engine.inference.backend import (
    FloatArray,
    InferenceBackend,
    RecurrentState,
    get_next_log_probs,
)
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.completions import Completion, prepend_prompt, warn_truncated
from rnn_tui.engine.inference.constrained_sampler import ConstrainedSampler
from rnn_tui.engine.inference.novelty import NoveltyFilter
from rnn_tui.engine.inference.options import Sampling
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.inference.sampling import create_sample_rng, generate_tokens
from rnn_tui.engine.translation import _

_MAX_CACHED_PREFILLS = 64

type _Prefill = tuple[FloatArray, RecurrentState]


@dataclass(kw_only=True)
class SampleJob:
    """Sample `sample_index` depends on the seed and on no other sample."""

    model: BaseModel
    prompt: str
    label: str | None
    length: int | None
    sampling: Sampling
    seed: int
    constrained_sampler: "ConstrainedSampler | None"
    check_cancelled: Callable[[], object]
    _prefills: dict[str | None, _Prefill] = field(default_factory=dict, init=False)  # by label

    def iter_texts(self, count: int, *, is_novel: bool) -> Iterator[Completion]:
        if is_novel and self.model.corpus_directory is None:
            message = _(
                "--novel compares items with the training corpus, and {name} is an exported model, "
                "so it has no corpus. Sample from its run."
            )
            raise UserError(message.format(name=self.model.name))
        prefix = self.model.get_sample_prefix(self.prompt)
        novelty_filter = None
        if is_novel:
            novelty_filter = NoveltyFilter(self.model.fit(prefix).text, self.model.copies)
        completions: Iterator[Completion]
        if self.constrained_sampler and novelty_filter:
            completions = self._iter_constrained_novel_texts(novelty_filter)
        elif self.constrained_sampler:
            completions = map(self._sample_constrained_text, range(count))
        elif novelty_filter:
            completions = novelty_filter.filter_batches(
                self._iter_batches(count, itertools.count())
            )
        else:
            completions = itertools.chain.from_iterable(self._iter_batches(count, range(count)))
        return (prepend_prompt(prefix, text) for text in itertools.islice(completions, count))

    def iter_steps(self, sample_index: int, alternative_count: int) -> Iterator[Step]:
        if self.constrained_sampler:
            tokens = self._iter_constrained_tokens(sample_index)
        else:
            tokens = self._iter_free_tokens(sample_index)
        for token_id, log_probs in tokens:
            step = self.model.output_vocabulary.build_step(token_id, log_probs, alternative_count)
            if token_id == EOS_ID:
                step = step._replace(char=self.model.format_handler.item_terminator)
            yield step

    def _select_backend(self, count: int) -> InferenceBackend:
        max_length = self.model.resolve_length(self.length)
        return self.model.select_decoding_backend([self.prompt], count, max_length)

    def _iter_free_tokens(self, sample_index: int) -> Iterator[tuple[int, FloatArray]]:
        max_length = self.model.resolve_length(self.length)
        backend = self._select_backend(1)
        log_probs, state = self._prefill_sample(backend, sample_index)
        rngs = [create_sample_rng(self.seed, sample_index)]
        # The token after the limit is not yielded: it shows whether the sequence would have ended.
        decoded = generate_tokens(backend, log_probs, state, self.sampling, rngs, max_length + 1)
        warns = self.length is None and self.model.format_handler.generates_eos
        for position, generated in enumerate(decoded):
            if position < max_length:
                yield int(generated.ids[0]), generated.log_probs[0]
            elif warns and generated.ids[0] != EOS_ID:
                warn_truncated(max_length)

    def _iter_constrained_tokens(self, sample_index: int) -> Iterator[tuple[int, FloatArray]]:
        backend = self.model.backend
        log_probs, state = self._prefill_sample(backend, sample_index)
        for token_id in self._sample_constrained_ids(sample_index):
            yield token_id, log_probs[0]
            log_probs, state = get_next_log_probs(backend, np.array([[token_id]]), state)

    def _sample_constrained_ids(self, sample_index: int) -> list[int]:
        assert self.constrained_sampler
        log_probs, state = self._prefill_sample(self.model.backend, sample_index)
        rng = create_sample_rng(self.seed, sample_index)
        return self.constrained_sampler.sample_continuation(
            "", log_probs[0], state, self.sampling, rng, self.check_cancelled
        )

    def _sample_constrained_text(self, sample_index: int) -> Completion:
        ids = [
            token_id
            for token_id in self._sample_constrained_ids(sample_index)
            if token_id != EOS_ID
        ]
        return Completion(self.model.output_vocabulary.decode(ids))

    def _iter_constrained_novel_texts(self, novelty_filter: NoveltyFilter) -> Iterator[Completion]:
        """Novelty is a condition of the search, so no sample is generated only to be discarded."""
        assert self.constrained_sampler
        for sample_index in itertools.count():
            log_probs, state = self._prefill_sample(self.model.backend, sample_index)
            rng = create_sample_rng(self.seed, sample_index)
            text = self.constrained_sampler.sample_novel_text(
                log_probs[0],
                state,
                self.sampling,
                rng,
                novelty_filter.is_novel,
                self.check_cancelled,
            )
            if text is None:
                return
            novelty_filter.mark_seen(text)
            yield Completion(text)

    def _iter_batches(
        self, count: int, sample_indices: Iterable[int]
    ) -> Iterator[list[Completion]]:
        backend = self._select_backend(count)
        max_length = self.model.resolve_length(self.length)
        for indices in itertools.batched(sample_indices, self.model.batch_size):
            self.check_cancelled()
            log_probs, state = self._prefill_batch(backend, indices)
            rngs = [create_sample_rng(self.seed, index) for index in indices]
            yield generation.generate_completions(
                self.model, backend, log_probs, state, self.sampling, rngs, max_length,
                warn=self.length is None,
            )  # fmt: skip

    def _prefill_batch(self, backend: InferenceBackend, sample_indices: Sequence[int]) -> _Prefill:
        rows_by_label: dict[str | None, list[int]] = {}
        for row, sample_index in enumerate(sample_indices):
            label = self.model.resolve_label(self.label, self.seed, sample_index)
            rows_by_label.setdefault(label, []).append(row)
        log_probs = np.empty((len(sample_indices), self.model.config.output_vocab_size), np.float32)
        state = backend.create_state(len(sample_indices))
        for rows in rows_by_label.values():
            log_probs[rows], label_state = self._prefill_sample(backend, sample_indices[rows[0]])
            state.assign_rows(np.array(rows), label_state.select_rows(np.zeros(len(rows), int)))
        return log_probs, state

    def _prefill_sample(self, backend: InferenceBackend, sample_index: int) -> _Prefill:
        label = self.model.resolve_label(self.label, self.seed, sample_index)
        if label not in self._prefills:
            if len(self._prefills) == _MAX_CACHED_PREFILLS:
                self._prefills.popitem()
            ids = self.model.encode_prompt(self.prompt, label)
            self._prefills[label] = generation.prefill(backend, [ids])
        return self._prefills[label]
