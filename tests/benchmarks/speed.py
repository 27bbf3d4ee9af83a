"""Latency, throughput and memory of the engine and the commands."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np
import psutil
import torch
from torch.nn import functional as F

from rnn_tui.engine import FEATURES, Finder, load, train
from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import CellType, DataFormat
from rnn_tui.engine.hardware import get_cpu_core_count
from rnn_tui.engine.inference.options import DEFAULT_ALTERNATIVE_COUNT, DEFAULT_TEMPERATURE
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.model.config import ModelConfig
from rnn_tui.engine.runs.metrics_logger import MetricsLogger
from rnn_tui.engine.runs.model_loader import resolve_checkpoint
from rnn_tui.engine.training.device import has_native_bf16
from rnn_tui.engine.training.step_runner import StepRunner
from rnn_tui.engine.training.throughput import count_block_weights
from tests.benchmarks.bench import (
    format_median_range,
    print_row,
    train_to_completion,
    wait_until_finished,
)
from tests.helpers import run_cli, train_in_process, wait_until

GENERATED_CHAR_COUNT = 3000
SCORED_CHAR_COUNT = 300_000
MATMUL_SIZE = 2048
FLOPS_PER_WEIGHT = 6  # per token: a multiply and an add, in one forward and two backward products

# A new process, so that its peak resident memory (VmHWM, in kB) is that of `train` alone.
PREPARATION_SCRIPT = """
import sys
import time
from pathlib import Path

from rnn_tui.engine import train

start_time = time.perf_counter()
run = train(sys.argv[1], time=3)
seconds = time.perf_counter() - start_time
peak_kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(seconds, run.state.pid, peak_kilobytes)
"""

# Also a new process. It prints one table row per operation, with the peak memory during it.
LARGE_MODEL_SCRIPT = """
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from rnn_tui.engine import Draft, Finder, Sampling, load
from rnn_tui.engine.inference.preview import generate_preview


@contextmanager
def measure_operation(name, char_count=0):
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
    start_time = time.perf_counter()
    start_cpu_seconds = time.process_time()
    yield
    seconds = time.perf_counter() - start_time
    cpu_seconds = time.process_time() - start_cpu_seconds
    peak_kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    cells = [name, f"{seconds:.2f} s", f"CPU {cpu_seconds:.2f} s", f"peak {peak_kilobytes / 1e3:.0f} MB"]
    if char_count:
        cells.append(f"{char_count / seconds:.1f}/s")
    print("|", " | ".join(cells), "|", flush=True)


model_path, text_path, draft_length = sys.argv[1:]
with measure_operation("load"):
    model = load(model_path, device="cpu")
with measure_operation("preview"):
    generate_preview(model, seed=0)
with measure_operation(f"draft of {draft_length}", int(draft_length)):
    Draft(model, seed=0).write(Sampling(), int(draft_length))
with measure_operation("unit search"):
    Finder(model, Path(text_path).read_text("utf-8")).find("position in the line")
"""


def measure_seconds(function, *arguments):
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def run_checked_cli(*arguments):
    """Return the command's stdout. A failed command would give a misleading time."""
    result = run_cli(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def benchmark_startup(context):
    """Seconds from `train` to a worker's first step, and from a command's start to its exit."""
    durations = []
    for _ in range(context.seed_count):
        start_time = time.perf_counter()
        run = train("shakespeare", time=0.5)
        wait_until(lambda run=run: run.state.step)
        durations.append(time.perf_counter() - start_time)
        wait_until_finished(run)
    print_row("train to first step", format_median_range(durations, ".2f"))
    for command in (["--help"], ["runs"], ["sample", run.name, "--length", 1]):
        durations = [measure_seconds(run_checked_cli, *command) for _ in range(9)]
        print_row(command[0], format_median_range(durations, ".3f"))


def generate_with_engine(model, char_count):
    while char_count:  # a model of a list stops at the end of each item
        char_count -= len(list(model.generate(length=char_count)))


@torch.inference_mode()
def generate_with_torch(checkpoint, char_count):
    """The baseline: a standard nn.LSTM sampling loop on the same weights, without the n-grams."""
    config = checkpoint.config
    weights = {name: torch.tensor(array) for name, array in checkpoint.weights.items()}
    lstm = torch.nn.LSTM(config.embedding_size, config.hidden_size)
    lstm.load_state_dict({name: weights[f"layers.0.{name}"] for name in lstm.state_dict()})
    ids = torch.tensor([config.output_id_offset])
    state = None
    for _ in range(char_count):
        output, state = lstm(weights["embedding.weight"][ids][None], state)
        normalized = F.layer_norm(
            output[0], [config.hidden_size], weights["norm.weight"], weights["norm.bias"]
        )
        logits = F.linear(normalized, weights["output.weight"], weights["output.bias"])
        # `generate` also returns the top-k as Python values.
        top_k = logits.softmax(1).topk(DEFAULT_ALTERNATIVE_COUNT)
        top_k.values.tolist()
        top_k.indices.tolist()
        probabilities = (logits / DEFAULT_TEMPERATURE).softmax(1)
        ids = torch.multinomial(probabilities, 1)[:, 0] + config.output_id_offset


def report_generation_throughput(corpus, model):
    checkpoint, _ = resolve_checkpoint(model.name)
    throughputs = []
    speedups = []
    for _ in range(5):
        engine_seconds = measure_seconds(generate_with_engine, model, GENERATED_CHAR_COUNT)
        torch_seconds = measure_seconds(generate_with_torch, checkpoint, GENERATED_CHAR_COUNT)
        throughputs.append(GENERATED_CHAR_COUNT / engine_seconds)
        speedups.append(torch_seconds / engine_seconds)
    print_row(
        corpus,
        f"generate {format_median_range(throughputs, ',.0f')}/s",
        f"{format_median_range(speedups, '.1f')} times nn.LSTM",
    )
    start_time = time.perf_counter()
    output = run_checked_cli("sample", model.name, "--count", 1000, "--length", 100)
    seconds = time.perf_counter() - start_time
    print_row(corpus, f"sample --count 1000 {len(output) / seconds:,.0f}/s")


def benchmark_generating(context):
    """Characters per second, in Python and by command (including start-up). Cases are corpora."""
    torch.set_num_threads(1)
    for corpus in context.get_cases("shakespeare", "tang-poems"):
        model = load(train_to_completion(corpus, time=2, hidden=256).name)
        report_generation_throughput(corpus, model)
        text = context.read_corpus(corpus)[:SCORED_CHAR_COUNT]
        path = context.write_corpus(text)
        python_seconds = measure_seconds(model.score, text)
        command_seconds = measure_seconds(run_checked_cli, "score", model.name, path)
        print_row(
            corpus,
            f"score {len(text) / python_seconds:,.0f}/s",
            f"by command {len(text) / command_seconds:,.0f}/s",
        )


def measure_peak_private_bytes(pid):
    """Poll the process until it exits. Shared pages, such as the mapped corpus, are excluded."""
    peak_bytes = 0
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE:
            memory = process.memory_info()
            peak_bytes = max(peak_bytes, memory.rss - memory.shared)
            time.sleep(0.1)
    return peak_bytes


def benchmark_preparing(context):
    """Time and memory of `train()` on large files, and its worker's memory. Cases are megabytes."""
    path = context.temporary_directory / "large.txt"
    for corpus, encoding in (("shakespeare", "utf-8"), ("tang-poems", "gb18030")):
        corpus_bytes = context.read_corpus(corpus).encode(encoding)
        for min_megabytes in context.get_cases(10, 100, 1000):
            with path.open("wb") as file:
                while file.tell() < min_megabytes * 1e6:
                    file.write(corpus_bytes)
            output = subprocess.check_output([sys.executable, "-P", "-c", PREPARATION_SCRIPT, path])
            seconds, pid, peak_kilobytes = map(float, output.split())
            worker_bytes = measure_peak_private_bytes(int(pid))
            megabytes = path.stat().st_size / 1e6
            print_row(
                corpus,
                f"{megabytes:.0f} MB",
                f"{seconds:.2f} s",
                f"{megabytes / seconds:.0f} MB/s",
                f"peak {peak_kilobytes / 1e3:.0f} MB",
                f"worker {worker_bytes / 1e6:.0f} MB",
            )


def measure_peak_flops_per_second():
    dtype = torch.bfloat16 if has_native_bf16() else torch.float32
    matrix = torch.randn(MATMUL_SIZE, MATMUL_SIZE).to(dtype)
    return 2 * MATMUL_SIZE**3 / min(measure_seconds(torch.mm, matrix, matrix) for _ in range(20))


@contextmanager
def record_durations(owner, method_name, clock):
    """Yield a list that receives the duration, by `clock`, of each call of the method."""
    method = getattr(owner, method_name)
    durations = []

    def call_timed(*arguments, **keywords):
        start_time = clock()
        result = method(*arguments, **keywords)
        durations.append(clock() - start_time)
        return result

    with mock.patch.object(owner, method_name, call_timed):
        yield durations


def benchmark_efficiency(context):
    """The fraction of time outside training steps, and FLOP/s against the peak. Cases are seconds."""
    peak_flops_per_second = measure_peak_flops_per_second()
    for budget_seconds in context.get_cases(10, 60):
        with (
            record_durations(StepRunner, "run_interval", time.perf_counter) as step_durations,
            record_durations(Checkpoint, "save", time.thread_time) as save_durations,
            record_durations(MetricsLogger, "log_preview", time.thread_time) as preview_durations,
        ):
            run = wait_until_finished(train_in_process("shakespeare", time=budget_seconds))
        background_seconds = sum(save_durations + preview_durations) / get_cpu_core_count()
        state = run.state
        model = run.recipe.model
        weight_count = count_block_weights(model) + model.hidden_size * model.output_vocab_size
        token_count = state.step * run.recipe.tokens_per_step
        flops_per_second = FLOPS_PER_WEIGHT * weight_count * token_count / state.seconds
        print_row(
            f"{budget_seconds} s",
            model,
            f"{1 - sum(step_durations) / state.seconds:.1%} outside steps",
            f"{background_seconds / state.seconds:.1%} of all cores in background writes",
            f"{flops_per_second / 1e9:.0f} of {peak_flops_per_second / 1e9:.0f} GFLOP/s",
        )


def benchmark_finder(context):
    """A default run's size, and each feature's best Pearson r in it. Cases are corpora."""
    for corpus in context.get_cases("c-source", "tang-poems", "shakespeare"):
        run = train_to_completion(corpus)
        model = load(run.name)
        start_time = time.perf_counter()
        finder = Finder(model)
        cells = [f"{run.disk_bytes / 1e6:.0f} MB"]
        for feature in FEATURES:
            if correlations := finder.find(feature):
                cells.append(f"{feature} {correlations[0].strength:+.2f}")
        print_row(corpus, f"{time.perf_counter() - start_time:.1f} s", *cells)


def create_large_checkpoint(tokens):
    """Return random weights for a 3×1536 LSTM with MLPs, matches and n-grams."""
    config = ModelConfig(
        cell=CellType.LSTM,
        layer_count=3,
        hidden_size=1536,
        embedding_size=256,
        mlp_size=4 * 1536,
        max_ngram_length=4,
        ngram_bucket_count=2**16,
        match_orders=(1, 2, 3, 4, 6, 8, 12, 16),
        input_vocab_size=SPECIAL_TOKEN_COUNT + len(tokens),
        output_vocab_size=len(tokens),
    )
    rng = np.random.default_rng(0)
    weights = {
        name: (rng.random(shape, np.float32) - 0.5) * shape[-1] ** -0.5
        for name, shape in config.get_parameter_shapes().items()
    }
    return Checkpoint(config=config, format=DataFormat.TEXT, tokens=tokens, weights=weights)


def benchmark_large(context):
    """Time and peak memory of inference with over 100M weights. Cases are draft lengths."""
    text = context.read_corpus("shakespeare")
    text_path = context.write_corpus(text)
    model_path = context.temporary_directory / "large.safetensors"
    checkpoint = create_large_checkpoint(sorted(set(text)))
    checkpoint.save(model_path)
    print_row(checkpoint.config, f"{checkpoint.config.parameter_count / 1e6:.0f}M weights")
    for draft_length in context.get_cases(3000):
        arguments = [model_path, text_path, str(draft_length)]
        subprocess.run([sys.executable, "-P", "-c", LARGE_MODEL_SCRIPT, *arguments], check=True)
