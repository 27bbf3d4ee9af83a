"""Checkpoints with constructed weights, and the torch module as a reference implementation."""

from dataclasses import replace

import numpy as np
import torch

from rnn_tui.engine import Model
from rnn_tui.engine.data.formats import FORMAT_HANDLERS
from rnn_tui.engine.data.spans import SequenceSpans
from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID, SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType, DataFormat
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.model.matches import SequenceMatches
from tests.helpers import make_random_checkpoint

SAMPLE_TEXT = "a faded cabbage\nbegged a deaf bee"


def generate_text(model, *arguments, **options):
    return "".join(step.char for step in model.generate(*arguments, **options))


def run_torch_reference(checkpoint, text):
    """Return `CharRNN`'s distribution after BOS and after each character, and its final state."""
    network = CharRNN(checkpoint.config)
    network.load_numpy_state_dict(checkpoint.weights)
    ids = [EOS_ID] * (checkpoint.config.context_length + 1)
    ids += Model(checkpoint, "").encode(text).tolist()
    inputs = np.array(ids[checkpoint.config.context_length :])
    span = SequenceSpans.from_bounds(np.array([1]), np.array([len(inputs) + 1]))
    matches = SequenceMatches(inputs, span, checkpoint.config.match_orders)
    match_ids = matches.gather_window(np.array([0]), 0, len(inputs)).astype(np.int64)
    match_ids = torch.from_numpy(match_ids).permute(1, 2, 0)
    with torch.no_grad():
        layer_outputs, state = network(
            torch.tensor(ids)[:, None], network.create_initial_state(1), match_ids=match_ids
        )
        logits = network.compute_logits(layer_outputs[:, 0], match_ids[:, 0])
        return logits.softmax(1).numpy(), state.numpy()


def make_checkpoint(data_format, tokens="abcdefg ", hidden_size=12):
    """Return random weights, with an EOS output if `data_format` generates EOS."""
    checkpoint = make_random_checkpoint(tokens=tokens, hidden_size=hidden_size)
    checkpoint = replace(checkpoint, format=DataFormat(data_format))
    if not FORMAT_HANDLERS[checkpoint.format].generates_eos:
        return checkpoint
    weights = dict(checkpoint.weights)
    for name in ("output.weight", "output.bias"):
        weights[name] = np.concatenate([weights[name][:1], weights[name]])
    config = replace(checkpoint.config, output_id_offset=EOS_ID, output_vocab_size=len(tokens) + 1)
    return replace(checkpoint, config=config, weights=weights)


def make_counting_checkpoint(data_format, output_length):
    """Return an LSTM that outputs "a" `output_length` times and then EOS."""
    config = ModelConfig(
        cell=CellType.LSTM,
        layer_count=1,
        hidden_size=2,
        embedding_size=1,
        input_vocab_size=SPECIAL_TOKEN_COUNT + 1,
        output_id_offset=EOS_ID,
        output_vocab_size=2,
    )
    weights = {
        name: np.zeros(shape, np.float32) for name, shape in config.get_parameter_shapes().items()
    }
    # With all gates open, cell 0 is the sum of the embeddings. It turns positive at the last "a".
    increment = 1e-5
    start_id = SEP_ID if data_format == "pairs" else EOS_ID
    weights["embedding.weight"][start_id] = np.arctanh((0.5 - output_length) * increment)
    weights["embedding.weight"][SPECIAL_TOKEN_COUNT] = increment
    weights["layers.0.bias_ih_l0"][[0, 1, 2, 3, 6, 7]] = 30  # the input, forget and output gates
    weights["layers.0.weight_ih_l0"][4] = 1  # the candidate of cell 0
    weights["norm.weight"][:] = 1
    weights["output.weight"][0, 0] = 1e6  # the EOS logit
    return Checkpoint(config=config, format=DataFormat(data_format), tokens=["a"], weights=weights)


def make_bigram_checkpoint(logits):
    """Return a vanilla RNN for lines with `logits[previous][next]`, where "\\n" is BOS and EOS."""
    chars = ["\n", *sorted(set(logits) - {"\n"})]
    config = ModelConfig(
        cell=CellType.RNN,
        layer_count=1,
        hidden_size=len(chars),
        embedding_size=1,
        input_vocab_size=EOS_ID + len(chars),
        output_id_offset=EOS_ID,
        output_vocab_size=len(chars),
    )
    weights = {
        name: np.zeros(shape, np.float32) for name, shape in config.get_parameter_shapes().items()
    }
    weights["layers.0.W_xh"][:, EOS_ID:] = 30 * np.eye(len(chars))  # h is the one-hot input
    weights["output.weight"][:] = [[logits[a].get(b, -40) for a in chars] for b in chars]
    return Checkpoint(config=config, format=DataFormat.LINES, tokens=chars[1:], weights=weights)
