"""The facade through which the app, the commands and Python use a trained model."""

__lazy_modules__ = [
    "rnn_tui.engine.inference.constrained_sampler",
    "rnn_tui.engine.inference.text_scoring",
    "rnn_tui.engine.export.model_file",
]

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from rnn_tui.engine.data.corpus_input import CorpusInput
from rnn_tui.engine.data.special_tokens import EOS_ID
from rnn_tui.engine.data_settings import DataSettings
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.export.model_file import export_checkpoint
from rnn_tui.engine.inference.backend import (
    ACTIVATION_NAMES,
    RecurrentState,
    Unit,
    get_next_log_probs,
)
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.completions import Completion, Novelty, TruncatedCompletion
from rnn_tui.engine.inference.constrained_sampler import ConstrainedSampler
from rnn_tui.engine.inference.constraints import ConstraintKeywords, Constraints
from rnn_tui.engine.inference.options import (
    COUNT_SPEC,
    DEFAULT_ALTERNATIVE_COUNT,
    DEFAULT_TEMPERATURE,
    Sampling,
    generate_seed,
)
from rnn_tui.engine.inference.output_vocabulary import Step
from rnn_tui.engine.inference.prediction import iter_tag_steps, predict_targets
from rnn_tui.engine.inference.sample_job import SampleJob
from rnn_tui.engine.inference.text_scoring import Score, score_corpus, score_text
from rnn_tui.engine.setting_spec import parse_settings, validate_number
from rnn_tui.engine.translation import _

_MAX_CLAMP_VALUE = 1000


class Model(BaseModel):
    """A checkpoint, ready for inference. docs/python.md lists the public methods."""

    def step(
        self, char: str, state: RecurrentState | None = None, *, label: str | None = None
    ) -> tuple[dict[str, float], RecurrentState]:
        """Read one character, and return the next one's distribution and the new state.

        With no `state`, `char` may be "" to get the distribution of the first character. `label` is
        that of an item which starts in this call.
        """
        if len(char) > 1 or (state is not None and not char):
            raise UserError(_("step takes one character, not {text!r}.").format(text=char))
        ids = self.encode(char)
        if char and ids[0] == EOS_ID:  # the next item starts from a zero state, as in training
            ids = ids[1:]
            state = None
        if state is None:
            ids = np.concatenate([self.encode_with_bos("", self.resolve_label(label)), ids])
            state = self.backend.create_state()
        log_probs, state = get_next_log_probs(self.backend, ids[:, None], state)
        return self.output_vocabulary.to_distribution(log_probs[0]), state

    def generate(
        self,
        prompt: str = "",
        *,
        length: int | None = None,
        temperature: float = DEFAULT_TEMPERATURE,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        label: str | None = None,
        alternatives: int = DEFAULT_ALTERNATIVE_COUNT,
        sample_index: int = 0,
        check_cancelled: Callable[[], object] = lambda: None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Iterator[Step]:
        """Stream the tokens of the text that `sample` gives at `sample_index` for the same seed."""
        validate_number("alternatives", alternatives, 0, integer=True)
        sampling = Sampling(temperature=temperature, top_k=top_k, top_p=top_p)
        job = self._create_job(prompt, length, sampling, seed, label, constraints, check_cancelled)
        if self.format_handler.has_label_targets:
            return iter_tag_steps(self, prompt, alternatives)
        return job.iter_steps(sample_index, alternatives)

    def sample(
        self,
        prompt: str = "",
        *,
        count: int = 1,
        length: int | None = None,
        temperature: float = DEFAULT_TEMPERATURE,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        label: str | None = None,
        novel: bool = False,
        check_cancelled: Callable[[], object] = lambda: None,
        **constraints: Unpack[ConstraintKeywords],
    ) -> Iterator[Completion]:
        """Yield `count` texts. Except for pairs and tags, each includes the prompt.

        With `novel`, yield only distinct, untruncated items that the corpus lacks, and fewer than
        `count` if no more can be found. `check_cancelled` is called periodically, and cancels by
        raising.
        """
        COUNT_SPEC.validate(count)
        if novel and not self.format_handler.generates_eos:
            message = _(
                "--novel is for lists, documents and pairs, and {name} is a model of {format}."
            )
            raise UserError(message.format(name=self.name, format=self.format))
        sampling = Sampling(temperature=temperature, top_k=top_k, top_p=top_p)
        job = self._create_job(prompt, length, sampling, seed, label, constraints, check_cancelled)
        if self.format_handler.has_label_targets:
            return itertools.repeat(next(self.predict([prompt])), count)
        return job.iter_texts(count, is_novel=novel)

    def compile_constraints(
        self, constraints: Constraints, prompt: str = "", length: int | None = None
    ) -> "ConstrainedSampler":
        """Return a sampler that serves any seed and label, or raise `UserError` with the cause."""
        return ConstrainedSampler(self, constraints, prompt, length)

    def predict(self, inputs: Iterable[str], *, length: int | None = None) -> Iterator[Completion]:
        """Yield the greedy prediction for each input, from a model of pairs or tags."""
        self.check_can_predict()
        if isinstance(inputs, str):  # one input, not one per character
            inputs = [inputs]
        return predict_targets(self, inputs, length)

    def check_can_predict(self) -> None:
        if not self.format_handler.has_input_target_rows:
            message = _(
                "`predict` needs a model of pairs or tags, and {name} is a model of {format}. Use "
                "`sample`."
            )
            raise UserError(message.format(name=self.name, format=self.format))

    def classify_items(self, items: Sequence[str]) -> list[Novelty]:
        """Return whether each item is in the corpus, new or truncated."""
        in_corpus = self.copies.known([self.fit(item).text for item in items])
        novelties = [Novelty.KNOWN if is_known else Novelty.NEW for is_known in in_corpus]
        for index, item in enumerate(items):
            if isinstance(item, TruncatedCompletion):
                novelties[index] = Novelty.TRUNCATED
        return novelties

    def score(self, text: str, *, label: str | None = None) -> list[float]:
        """Return the natural log-probability of each character; NaN if it is out of vocabulary.

        Lists have one item per line, and for documents `text` is one. Pairs and tags have
        `input<tab>target`, with the target scored. A labeled model needs `label`.
        """
        return score_text(self, text, label)

    def score_file(
        self,
        file: CorpusInput,
        encoding: str | None = None,
        *,
        label: str | None = None,
        **data_options: Any,
    ) -> "Score":
        """Return the mean loss on a corpus, read as for training. `label` applies to every item."""
        settings = parse_settings(DataSettings, encoding=encoding, **data_options)
        if settings.val_file is not None:
            raise UserError(_("val_file is a setting of training, not of scoring."))
        return score_corpus(self, file, settings, label)

    def holding(self, unit: Unit, value: float) -> "Model":
        """Return this model with one unit's hidden or cell state clamped to `value`."""
        self.validate_unit(unit)
        validate_number("value", value, -_MAX_CLAMP_VALUE, _MAX_CLAMP_VALUE)
        if unit.signal not in ("hidden", "cell"):
            message = _("Only a hidden or cell state can be clamped, not the {signal}.")
            raise UserError(message.format(signal=unit.signal))
        model = copy.copy(self)
        model.backend = self.backend.clamp_unit(unit, value)
        model._optional_gpu_backend = None  # it has no clamps
        return model

    def validate_unit(self, unit: Unit) -> None:
        validate_number(_("The layer"), unit.layer, 0, self.config.layer_count - 1, integer=True)
        validate_number(_("The unit"), unit.index, 0, self.config.hidden_size - 1, integer=True)
        names = ACTIVATION_NAMES[self.config.cell]
        if unit.signal not in names:
            message = _("The signal must be one of {names}, not {signal!r}.")
            raise UserError(message.format(names=", ".join(names), signal=unit.signal))

    def export(self, file: str | Path, *, overwrite: bool = False) -> None:
        """Write the model to one self-contained file: ONNX for a .onnx path, or else safetensors."""
        masked_outputs = self.output_vocabulary.masked_indices
        export_checkpoint(
            self._checkpoint, file, overwrite=overwrite, masked_outputs=masked_outputs
        )

    def _create_job(
        self,
        prompt: str,
        length: int | None,
        sampling: Sampling,
        seed: int | None,
        label: str | None,
        constraint_values: ConstraintKeywords,
        check_cancelled: Callable[[], object],
    ) -> SampleJob:
        """Validate the arguments now, so that no error waits for the first iteration."""
        self.fit(prompt)
        self.resolve_length(length)
        self.resolve_label(label)
        constraints = parse_settings(Constraints, **constraint_values)
        constrained_sampler = None
        if not constraints.is_empty:
            constrained_sampler = self.compile_constraints(constraints, prompt, length)
        return SampleJob(
            model=self,
            prompt=prompt,
            label=label,
            length=length,
            sampling=sampling,
            seed=generate_seed() if seed is None else seed,
            constrained_sampler=constrained_sampler,
            check_cancelled=check_cancelled,
        )
