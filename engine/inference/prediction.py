"""Greedy prediction of targets, with a model of pairs or tags."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from rnn_tui.engine.data.readers import batch_texts
from rnn_tui.engine.inference import generation
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.completions import Completion
from rnn_tui.engine.inference.options import DEFAULT_PREDICT_LENGTH, GREEDY
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.inference.sampling import create_sample_rng

_MAX_BATCH_CHARS = 1_000_000


def predict_targets(
    model: BaseModel, inputs: Iterable[str], length: int | None
) -> Iterator[Completion]:
    max_length = model.resolve_length(length, DEFAULT_PREDICT_LENGTH)
    job_backend = None  # the size of an iterator is unknown, so each of its batches is a job
    if isinstance(inputs, Collection):
        job_backend = model.select_decoding_backend(inputs, len(inputs), max_length)

    def predict_batch(batch: list[str]) -> list[Completion]:
        backend = job_backend or model.select_decoding_backend(batch, len(batch), max_length)
        prompts = [*map(model.encode_prompt, batch)]
        if model.format_handler.has_label_targets:
            labels = generation.predict_labels(backend, prompts)
            return [Completion(model.output_vocabulary.decode(ids)) for ids in labels]
        log_probs, state = generation.prefill(backend, prompts)
        rngs = [create_sample_rng(0)] * len(batch)  # greedy decoding ignores them
        return generation.generate_completions(
            model, backend, log_probs, state, GREEDY, rngs, max_length, warn=length is None
        )

    batches = batch_texts(inputs, model.batch_size, _MAX_BATCH_CHARS)
    return itertools.chain.from_iterable(map(predict_batch, batches))


def iter_tag_steps(model: BaseModel, prompt: str, alternative_count: int) -> Iterator[Step]:
    """Yield the most probable label of each character of `prompt`."""
    backend = model.select_decoding_backend([prompt], 1, 0)
    ids = model.encode_prompt(prompt)
    for (log_probs,) in generation.iter_label_log_probs(backend, ids[:, None]):
        label_id = int(log_probs.argmax()) + model.config.output_id_offset
        yield model.output_vocabulary.build_step(label_id, log_probs, alternative_count)
