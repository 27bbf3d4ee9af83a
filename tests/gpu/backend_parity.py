"""The parity suite of the torch backend against NumPy's. Subclasses of `BackendParity` set `device`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from rnn_tui.engine import Draft, Model, Sampling, Unit, activations
from rnn_tui.engine.data.special_tokens import EOS_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.inference.torch_backend import TorchBackend
from tests.helpers import make_random_checkpoint

# TF32 or fp16 would give errors of about 1e-3.
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}
FULL_ARCHITECTURE = {"match_orders": (1, 2, 5), "mlp_size": 20, "hidden_size": 16}
ARCHITECTURE_FIELDS = ("cell", "layer_count", "max_ngram_length", "match_orders", "mlp_size")
ARCHITECTURES = [
    *itertools.product(["rnn"], [1, 3], [0], [()], [0]),
    *itertools.product(["lstm", "gru"], [1, 3], [0, 3], [(), (1, 2, 5)], [0, 20]),
]


def make_eos_checkpoint(data_format):
    """The outputs start at EOS, so they include special tokens, which must be masked."""
    checkpoint = make_random_checkpoint(tokens="abcdefg ", **FULL_ARCHITECTURE)
    config = replace(
        checkpoint.config,
        output_id_offset=EOS_ID,
        output_vocab_size=checkpoint.config.input_vocab_size - EOS_ID,
    )
    weights = dict(checkpoint.weights)
    for name in ("output.weight", "output.bias"):
        weights[name] = np.concatenate(
            [weights[name][: SPECIAL_TOKEN_COUNT - EOS_ID], weights[name]]
        )
    return replace(checkpoint, config=config, weights=weights, format=data_format)


class BackendParity:
    device: str

    def create_models(self, checkpoint):
        """Return a model on NumPy and one on torch."""
        torch_model = Model(checkpoint, "")
        torch_model.enable_gpu(
            lambda backend: TorchBackend(backend, torch.device(self.device)), is_required=True
        )
        return Model(checkpoint, ""), torch_model

    @pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
    def test_outputs_logits_and_states_are_equal(self, architecture):
        options = dict(zip(ARCHITECTURE_FIELDS, architecture, strict=True))
        checkpoint = make_random_checkpoint(hidden_size=16, **options)
        ids = np.random.default_rng(0).integers(checkpoint.config.input_vocab_size, size=(30, 4))
        results = []
        for model in self.create_models(checkpoint):
            _, state = model.backend.forward(ids[:20], model.backend.create_state(4))
            rows = np.array([3, 0, 0])
            outputs, state = model.backend.forward(ids[20:, rows], state.select_rows(rows))
            logits = model.backend.compute_logits(outputs)
            results.append(
                [outputs, logits, state.recurrent_state, state.context_ids, *state.matches]
            )
        for expected, actual in zip(*results, strict=True):
            np.testing.assert_allclose(actual, expected, strict=True, **TOLERANCE)

    def test_scores_in_parallel_chunks_are_equal(self):
        numpy_model, torch_model = self.create_models(make_random_checkpoint(**FULL_ARCHITECTURE))
        text = "".join(np.random.default_rng(0).choice(list("abcd?"), 4200))
        np.testing.assert_allclose(torch_model.score(text), numpy_model.score(text), **TOLERANCE)

    def test_samples_are_equal(self):
        expected, actual = (
            list(model.sample("a", count=8, length=12, seed=0))
            for model in self.create_models(make_eos_checkpoint(DataFormat.LINES))
        )
        assert actual == expected

    def test_predictions_are_equal(self):
        expected, actual = (
            list(model.predict(["ab", "c", "de"], length=8))
            for model in self.create_models(make_eos_checkpoint(DataFormat.PAIRS))
        )
        assert actual == expected

    def test_drafts_activations_and_clamps_are_equal(self):
        results = []
        for model in self.create_models(make_random_checkpoint(**FULL_ARCHITECTURE)):
            draft = Draft(model, seed=0)
            draft.type("abcabc")
            draft.write(Sampling(), 10)
            matches = [draft.get_match(position) for position in range(len(draft.text))]
            clamped_scores = model.holding(Unit(1, 3), 2).score("abc")
            results.append([draft.text, matches, activations(model, "abc", 1), clamped_scores])
        np.testing.assert_equal(*results)
