"""The ONNX contract on the onnx package's reference evaluator, which needs no onnxruntime."""

import json

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from rnn_tui.engine import Model, UserError, load
from rnn_tui.engine.export import onnx_model
from tests.engine.export.checkpoint_cases import (
    CHECKPOINTS,
    TOLERANCE,
    assert_log_probs_equal,
    compute_engine_log_probs,
    generate_ids,
    make_checkpoint,
)


def export_and_load(model, directory):
    model.export(directory / "model.onnx")
    return onnx.load(directory / "model.onnx")


def read_metadata(proto):
    return {entry.key: json.loads(entry.value) for entry in proto.metadata_props}


def get_shape(tensor):
    return [size.dim_param or size.dim_value for size in tensor.type.tensor_type.shape.dim]


def evaluate_graph(proto, ids):
    evaluator = ReferenceEvaluator(proto)
    state = {
        tensor.name: np.zeros([ids.shape[1], *get_shape(tensor)[1:]], np.float32)
        for tensor in proto.graph.input[1:]
    }
    log_probs = []
    for tokens in ids:
        with np.errstate(divide="ignore"):  # its LogSoftmax is log(softmax(x))
            outputs = evaluator.run(None, {"token": tokens} | state)
        outputs = dict(zip(evaluator.output_names, outputs, strict=True))
        state = {name: outputs[f"next_{name}"] for name in state}
        log_probs.append(outputs["log_probs"])
    return np.stack(log_probs)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_graph_follows_the_contract_and_equals_the_engine(tmp_path, name):
    checkpoint = CHECKPOINTS[name]
    proto = export_and_load(Model(checkpoint, name), tmp_path)
    onnx.checker.check_model(proto, full_check=True)
    inputs = {tensor.name: get_shape(tensor) for tensor in proto.graph.input}
    outputs = {tensor.name: get_shape(tensor) for tensor in proto.graph.output}
    metadata = read_metadata(proto)
    assert inputs.pop("token") == ["batch"]
    assert outputs.pop("log_probs") == ["batch", len(metadata["output_tokens"])]
    assert outputs == {f"next_{name}": shape for name, shape in inputs.items()}
    assert all(shape[0] == "batch" and isinstance(shape[1], int) for shape in inputs.values())
    tokens = metadata["input_tokens"]
    assert len(set(tokens)) == checkpoint.config.input_vocab_size
    first_output = tokens.index(metadata["output_tokens"][0])
    assert first_output == metadata["output_id_offset"]
    assert (metadata["format"], metadata["labels"]) == (checkpoint.format, checkpoint.labels)

    ids = generate_ids(checkpoint, 18, batch_size=2)
    assert_log_probs_equal(evaluate_graph(proto, ids), compute_engine_log_probs(checkpoint, ids))


@pytest.mark.parametrize(
    ("name", "text"),
    [("prose", "the cat\nthe cat"), ("list", "kala\nkale\n"), ("poems", "床前明月光，床前")],
)
def test_text_gives_the_distributions_of_step(finished_runs, tmp_path, name, text):
    model = load(name)
    proto = export_and_load(model, tmp_path)
    metadata = read_metadata(proto)
    ids = [metadata["start_token_id"], *map(metadata["input_tokens"].index, text)]
    state = None
    for char, (log_probs,) in zip(
        ["", *text], evaluate_graph(proto, np.array(ids)[:, None]), strict=True
    ):
        expected, state = model.step(char, state)
        actual = dict(zip(metadata["output_tokens"], np.exp(log_probs), strict=True))
        assert actual == pytest.approx(expected, abs=TOLERANCE)


def test_start_token_resets_only_its_row(tmp_path):
    checkpoint = CHECKPOINTS["lstm-labeled-lines"]
    ids = generate_ids(checkpoint, 16, batch_size=2)
    ids[8:, 0] = ids[:8, 0]
    log_probs = evaluate_graph(export_and_load(Model(checkpoint, ""), tmp_path), ids)
    assert_log_probs_equal(log_probs[8:, 0], log_probs[:8, 0])
    assert_log_probs_equal(log_probs[:, 1:], compute_engine_log_probs(checkpoint, ids[:, 1:]))


@pytest.mark.parametrize(
    ("data_format", "tokens", "labels", "expected"),
    [
        ("text", "ab", [], ["<sep>", "<eos>"]),
        ("lines", "ab", [], ["<sep>", "\n"]),
        ("lines", "ab", ["a"], ["\t", "\n"]),
        ("documents", "ab", ["a"], ["\t", "<eos>"]),
        ("pairs", "ab", [], ["\t", "\n"]),
        ("pairs", "a\t\n", [], ["<sep>", "<eos>"]),
    ],
)
def test_special_tokens_are_never_ambiguous(tmp_path, data_format, tokens, labels, expected):
    model = Model(make_checkpoint("gru", data_format, tokens, labels=labels), "")
    metadata = read_metadata(export_and_load(model, tmp_path))
    assert metadata["input_tokens"] == ["<unk>", *expected, *tokens]


def test_model_over_the_protobuf_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_model, "MAX_WEIGHT_BYTES", 100)
    with pytest.raises(UserError, match=r"2 GiB.*\.safetensors"):
        Model(CHECKPOINTS["rnn-text"], "").export(tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
