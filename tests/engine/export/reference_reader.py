"""A second implementation of docs/model-format.md. It imports neither rnn_tui nor safetensors."""

import json
import re
import zlib

import numpy as np

DTYPES = {"F32": "float32", "F16": "float16", "F64": "float64", "I64": "int64", "U8": "uint8"}
VERSION_1_KEYS = {"architecture": "config", "symbols": "tokens"}
VERSION_1_CONFIG_KEYS = {
    "layers": "layer_count",
    "hidden": "hidden_size",
    "embedding": "embedding_size",
    "ngrams": "max_ngram_length",
    "table_rows": "ngram_bucket_count",
    "inputs": "input_vocab_size",
    "first_output": "output_id_offset",
    "outputs": "output_vocab_size",
}


def rename_keys(record, new_keys):
    return {new_keys.get(key, key): value for key, value in record.items()}


def dequantize(stream, column_count):
    values = np.frombuffer(zlib.decompress(stream), np.int8).astype(np.float32)
    row_count = len(values) // (column_count + 1)
    return values[row_count:].reshape(row_count, column_count) * 2 ** values[:row_count, None]


def normalize(x):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class ReferenceModel:
    def __init__(self, path):
        contents = path.read_bytes()
        header_end = 8 + int.from_bytes(contents[:8], "little")
        header = json.loads(contents[8:header_end])
        self.metadata_text = header.pop("__metadata__")["rnn-tui"]
        self.tensors = {}
        for name, entry in sorted(header.items()):
            start, end = entry["data_offsets"]
            data = contents[header_end + start : header_end + end]
            self.tensors[name] = np.frombuffer(data, DTYPES[entry["dtype"]]).reshape(entry["shape"])
        self.weights = {name: tensor.astype(np.float32) for name, tensor in self.tensors.items()}
        self.metadata = json.loads(self.metadata_text)
        if self.metadata["version"] == 1:
            self.metadata = rename_keys(self.metadata, VERSION_1_KEYS)
            self.metadata["config"] = rename_keys(self.metadata["config"], VERSION_1_CONFIG_KEYS)
        self.config = {"match_orders": [], "mlp_size": 0} | self.metadata["config"]
        for name, tensor in self.tensors.items():
            if name.endswith(".int8"):
                name = name.removesuffix(".int8")
                self.weights[name] = dequantize(tensor, self.get_column_count(name))
        first_id = self.config["output_id_offset"]
        self.output_ids = range(first_id, first_id + self.config["output_vocab_size"])

    def get_column_count(self, name):
        config = self.config
        if name in ("embedding.weight", "table", "layers.0.weight_ih_l0"):
            return config["embedding_size"]
        if name.endswith(".down.weight"):
            return config["mlp_size"]
        column_counts = {
            "layers.0.W_xh": config["input_vocab_size"],
            "matches.embedding.weight": 8,
            "matches.projection.weight": 8 * len(config["match_orders"]),
        }
        return column_counts.get(name, config["hidden_size"])

    def compute_checksum(self):
        data = b"".join(tensor.tobytes() for tensor in self.tensors.values())
        if self.metadata["version"] == 2:
            metadata = re.sub(r', "checksum": \d+}$', "}", self.metadata_text)
            layout = [[name, t.dtype.name, t.shape] for name, t in self.tensors.items()]
            data += f"[{metadata}, {json.dumps(layout)}]".encode()
        return zlib.crc32(data)

    def encode(self, text):
        tokens = self.metadata["tokens"]
        return [3 + tokens.index(char) if char in tokens else 0 for char in text]

    def compute_log_probs(self, ids):
        """Return one row for each of `ids`, which starts with EOS."""
        shape = (self.config["layer_count"], self.config["hidden_size"])
        h = np.zeros(shape)
        c = np.zeros(shape)
        run_step = self.run_rnn_step if self.config["cell"] == "rnn" else self.run_gated_step
        logits = np.array([run_step(ids[: t + 1], h, c) for t in range(len(ids))])
        for index, token_id in enumerate(self.output_ids):
            is_long = token_id >= 3 and len(self.metadata["tokens"][token_id - 3]) > 1
            if is_long and self.metadata["format"] != "tags":
                logits[:, index] = -np.inf
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    def run_rnn_step(self, ids, h, c):
        w = self.weights
        x = np.eye(1, self.config["input_vocab_size"], ids[-1])[0]
        for layer in range(len(h)):
            x = np.tanh(w[f"layers.{layer}.W_hh"] @ h[layer] + w[f"layers.{layer}.W_xh"] @ x)
            h[layer] = x
        return w["output.weight"] @ x

    def run_gated_step(self, ids, h, c):
        w = self.weights
        has_mlp = self.config["mlp_size"] > 0
        x = w["embedding.weight"][ids[-1]]
        for n in range(2, self.config["max_ngram_length"] + 1):
            x = x + w["table"][self.compute_bucket(ids, n)]
        predictions = [predict_match(ids, order) for order in self.config["match_orders"]]
        if predictions:
            rows = w["matches.embedding.weight"][predictions]
            x = x + w["matches.projection.weight"] @ np.concatenate(rows)
        for layer in range(len(h)):
            self.update_state(layer, normalize(x) if layer > 0 and has_mlp else x, h, c)
            x = x + h[layer] if layer > 0 else h[layer]
            if has_mlp:
                up = np.maximum(0, w[f"mlps.{layer}.up.weight"] @ normalize(x))
                x = x + w[f"mlps.{layer}.down.weight"] @ up**2
        y = normalize(x) * w["norm.weight"] + w["norm.bias"]
        logits = w["output.weight"] @ y + w["output.bias"]
        for index, token_id in enumerate(predictions):
            if token_id >= 3 and token_id in self.output_ids:
                gates = w["matches.copy_gate.weight"] @ y + w["matches.copy_gate.bias"]
                logits[self.output_ids.index(token_id)] += gates[index]
        return logits

    def update_state(self, layer, u, h, c):
        w = self.weights
        a = w[f"layers.{layer}.weight_ih_l0"] @ u + w[f"layers.{layer}.bias_ih_l0"]
        b = w[f"layers.{layer}.weight_hh_l0"] @ h[layer] + w[f"layers.{layer}.bias_hh_l0"]
        a = a.reshape(-1, self.config["hidden_size"])
        b = b.reshape(a.shape)
        if self.config["cell"] == "lstm":
            c[layer] = sigmoid(a[1] + b[1]) * c[layer] + sigmoid(a[0] + b[0]) * np.tanh(a[2] + b[2])
            h[layer] = sigmoid(a[3] + b[3]) * np.tanh(c[layer])
        else:
            z = sigmoid(a[1] + b[1])
            h[layer] = z * h[layer] + (1 - z) * np.tanh(a[2] + sigmoid(a[0] + b[0]) * b[2])

    def compute_bucket(self, ids, n):
        latest_first = (ids[: -n - 1 : -1] + [2] * n)[:n]
        total = sum(
            token_id * pow(0x9E3779B97F4A7C15, k + 1, 2**63)
            for k, token_id in enumerate(latest_first)
        )
        return total % 2**64 // 2**40 % self.config["ngram_bucket_count"]


def predict_match(ids, k):
    t = len(ids) - 1
    for j in range(t - 1, max(t - 1024, k) - 1, -1):
        if ids[j - k + 1 : j + 1] == ids[t - k + 1 :]:
            return ids[j + 1]
    return 2
