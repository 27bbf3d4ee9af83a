"""Selecting the generated items that are distinct and absent from the training corpus."""

__lazy_modules__ = ["rnn_tui.engine.data.overlap_index"]

from collections.abc import Iterable, Iterator

from rnn_tui.engine.data.overlap_index import CorpusOverlapIndex
from rnn_tui.engine.inference.completions import Completion

_MAX_ATTEMPT_COUNT = 4096  # consecutive samples without a novel item


class NoveltyFilter:
    """Its methods receive completions, each of which makes an item with `prompt`."""

    def __init__(self, prompt: str, overlap_index: "CorpusOverlapIndex") -> None:
        self._prompt = prompt
        self._overlap_index = overlap_index
        self._seen: set[str] = set() if prompt else {""}  # an empty item is not novel

    def is_novel(self, completion: str) -> bool:
        if completion in self._seen:
            return False
        return not self._overlap_index.known([self._prompt + completion])[0]

    def mark_seen(self, completion: str) -> None:
        self._seen.add(completion)

    def filter_batches(self, batches: Iterable[list[Completion]]) -> Iterator[Completion]:
        """Yield the novel, untruncated completions, until `_MAX_ATTEMPT_COUNT` in a row are not."""
        attempt_count = 0
        for batch in batches:
            attempt_count += len(batch)
            in_corpus = self._overlap_index.known([self._prompt + text for text in batch])
            for completion, is_known in zip(batch, in_corpus, strict=True):
                if not (is_known or completion.truncated or completion in self._seen):
                    self.mark_seen(completion)
                    attempt_count = 0
                    yield completion
            if attempt_count >= _MAX_ATTEMPT_COUNT:
                return
