"""Shared by all tests: synthetic corpora, the command, and training in the test's own process."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType, DataFormat
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.launcher import acquire_run, create_run
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.worker_process import run_worker
from rnn_tui.engine.settings import RunSettings

REPOSITORY_ROOT = Path(__file__).parent.parent
CLI_EXECUTABLE = str(Path(sys.executable).with_name("rnn-tui"))
WORDS = "the cat sat on a mat while her dog ran far into some green wood and found two old keys"
POEMS = (
    "床前明月光，疑是地上霜。舉頭望明月，低頭思故鄉。\n"
    "白日依山盡，黃河入海流。欲窮千里目，更上一層樓。\n"
    "春眠不覺曉，處處聞啼鳥。夜來風雨聲，花落知多少。\n"
    "空山不見人，但聞人語響。返景入深林，復照青苔上。\n"
    "千山鳥飛絕，萬徑人蹤滅。孤舟蓑笠翁，獨釣寒江雪。\n"
)


def generate_prose(char_count=30_000, seed=0):
    """Return paragraphs of random words, with uppercase words in quotation marks."""
    rng = random.Random(seed)
    text = ""
    while len(text) < char_count:
        for _ in range(6):
            quotation = " ".join(rng.choices(WORDS.upper().split(), k=rng.randint(2, 6)))
            text += " ".join(rng.choices(WORDS.split(), k=rng.randint(3, 9))) + f' "{quotation}",\n'
        text += "\n"
    return text[:char_count]


def generate_names(count=1500, seed=0):
    rng = random.Random(seed)
    syllables = [consonant + vowel for consonant in "klmnrst" for vowel in "aeio"]
    return ["".join(rng.choices(syllables, k=rng.randint(2, 3))) for _ in range(count)]


def write_file(directory, content, name="text.txt", encoding="utf-8"):
    file = directory / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return file


def run_cli(*arguments, stdin=b"", env=None, **options):
    """Run the command. Its output is decoded without newline translation."""
    result = subprocess.run(
        [CLI_EXECUTABLE, *map(str, arguments)],
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=120,
        **options,
    )
    result.stdout = result.stdout.decode()
    result.stderr = result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_worker_in_process(job):
    """Run the real worker, without the seconds that a new process needs to import torch."""
    result = run_worker(job.run.directory, job.lease, job.device, job.additional_seconds)
    return Run(result.directory)


def train_in_process(corpus, **settings):
    job = create_run(corpus, RunSettings.parse(**{"device": "cpu"} | settings))
    return run_worker_in_process(job)


def resume_in_process(name, **options):
    return run_worker_in_process(acquire_run(name, **options))


def load_weight_bytes(run, file_name=paths.LATEST_CHECKPOINT):
    weights = Checkpoint.load(run.directory / file_name).weights
    return {name: array.tobytes() for name, array in weights.items()}


def make_random_checkpoint(
    cell="lstm",
    layer_count=2,
    max_ngram_length=None,
    tokens="abcdefg \n",
    hidden_size=12,
    **options,
):
    """`options` are other fields of `ModelConfig`."""
    if max_ngram_length is None:
        max_ngram_length = 0 if cell == CellType.RNN else 3
    config = ModelConfig(
        cell=CellType(cell),
        layer_count=layer_count,
        hidden_size=hidden_size,
        embedding_size=8,
        max_ngram_length=max_ngram_length,
        ngram_bucket_count=64 if max_ngram_length else 0,
        input_vocab_size=SPECIAL_TOKEN_COUNT + len(tokens),
        output_vocab_size=len(tokens),
        **options,
    )
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.3, shape).astype(np.float32)
        for name, shape in config.get_parameter_shapes().items()
    }
    return Checkpoint(config=config, format=DataFormat.TEXT, tokens=list(tokens), weights=weights)


def make_random_model(*arguments, **options):
    return Model(make_random_checkpoint(*arguments, **options), "random")


def wait_until(condition, timeout=60):
    """Return the first truthy result of `condition`. The timeout only ends a test that hangs."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout} s"
        time.sleep(0.02)
    return result
