"""The ONNX file: one step of the network, and the vocabulary as metadata. See docs/export.md."""

import json
from collections.abc import Sequence

from onnx import helper

from rnn_tui.engine.data.formats import get_format_handler
from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID, UNK_ID
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.export.onnx_builder import GraphBuilder
from rnn_tui.engine.export.onnx_network import NetworkStep
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.translation import _

# A protobuf message holds under 2 GiB. The rest is for the operators and the vocabulary.
MAX_WEIGHT_BYTES = 2**31 - 2**24
_BYTES_PER_GIB = 2**30


def serialize_onnx_model(checkpoint: Checkpoint, masked_outputs: Sequence[int] = ()) -> bytes:
    weight_bytes = sum(array.nbytes for array in checkpoint.weights.values())
    if weight_bytes > MAX_WEIGHT_BYTES:
        message = _(
            "The model's weights are {size:.2f} GiB, and an ONNX file holds under 2 GiB. "
            "Export it as .safetensors."
        )
        raise UserError(message.format(size=weight_bytes / _BYTES_PER_GIB))
    graph = GraphBuilder("step")
    NetworkStep(graph, checkpoint).build(masked_outputs)
    tokens = _list_input_tokens(checkpoint)
    metadata = {
        "input_tokens": tokens,
        "output_tokens": tokens[checkpoint.config.output_ids],
        "output_id_offset": checkpoint.config.output_id_offset,
        "start_token_id": EOS_ID,
        "separator_token_id": SEP_ID,
        "unknown_token_id": UNK_ID,
        "format": checkpoint.format,
        "labels": checkpoint.labels,
    }
    helper.set_model_props(graph.model, {key: json.dumps(value) for key, value in metadata.items()})
    return bytes(graph.model.SerializeToString())


def _list_input_tokens(checkpoint: Checkpoint) -> list[str]:
    """SEP is a tab and EOS a newline, as in a corpus, unless that could also be a character."""
    handler = get_format_handler(checkpoint.format, checkpoint.labels)
    tokens = checkpoint.tokens
    has_one_line_sequences = not (handler.is_continuous or handler.has_multiline_items)
    separator = "\t" if handler.has_prefixes and "\t" not in tokens else "<sep>"
    terminator = "\n" if has_one_line_sequences and "\n" not in tokens else "<eos>"
    return ["<unk>", separator, terminator, *tokens]
