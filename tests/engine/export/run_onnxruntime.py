"""A script for the interpreter that has onnxruntime. It knows only the contract in docs/export.md.

For each NAME.onnx in a directory, it feeds the ids in NAME.ids.npy and writes NAME.log_probs.npy.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
for path in Path(sys.argv[1]).glob("*.onnx"):
    session = onnxruntime.InferenceSession(path, options)
    ids = np.load(path.with_suffix(".ids.npy"))
    state = {
        tensor.name: np.zeros([ids.shape[1], *tensor.shape[1:]], np.float32)
        for tensor in session.get_inputs()
        if tensor.name != "token"
    }
    log_probs = []
    for tokens in ids:
        names = ["log_probs", *(f"next_{name}" for name in state)]
        step_log_probs, *next_state = session.run(names, {"token": tokens} | state)
        state = dict(zip(state, next_state, strict=True))
        log_probs.append(step_log_probs)
    np.save(path.with_suffix(".log_probs.npy"), np.stack(log_probs))
