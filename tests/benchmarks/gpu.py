"""Loss and throughput on a CUDA GPU. This needs neither Textual nor an installed package."""

import time

import torch
from torch import nn
from torch.nn import functional as F

from tests.benchmarks.bench import (
    TINY_SHAKESPEARE,
    VALIDATION_FRACTION,
    compute_windowed_loss,
    format_median_range,
    print_row,
    split_train_validation,
    train_to_completion,
)

WARMUP_STEPS = 20
TIMED_STEPS = 300


def measure_eager_steps_per_second(config):
    """Time a standard loop on a plain LSTM of the same size: autocast, GradScaler and AdamW."""
    vocab_size = config.model.input_vocab_size
    embedding = nn.Embedding(vocab_size, config.model.embedding_size)
    lstm = nn.LSTM(config.model.embedding_size, config.model.hidden_size)
    output = nn.Linear(config.model.hidden_size, vocab_size)
    modules = nn.ModuleList([embedding, lstm, output]).cuda()
    optimizer = torch.optim.AdamW(modules.parameters())
    scaler = torch.amp.GradScaler()
    ids = torch.randint(vocab_size, (config.sequence_length + 1, config.batch_size), device="cuda")
    for step in range(WARMUP_STEPS + TIMED_STEPS):
        if step == WARMUP_STEPS:
            start_time = time.perf_counter()
        with torch.autocast("cuda", torch.float16):
            layer_outputs, _ = lstm(embedding(ids[:-1]))
            loss = F.cross_entropy(output(layer_outputs).flatten(0, 1), ids[1:].flatten())
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(modules.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
        loss.item()  # a host sync per step, as in a loop that logs its loss
    return TIMED_STEPS / (time.perf_counter() - start_time)


def benchmark_gpu(context):
    """Windowed loss on tiny Shakespeare, and speedup over an eager loop. Cases are seconds."""
    path = context.get_dataset_path(TINY_SHAKESPEARE)
    _, validation_text = split_train_validation(context.read_corpus(path))
    for budget_seconds in context.get_cases(1, 3, 12):
        losses = []
        wall_times = []
        for seed in range(context.seed_count):
            start_time = time.perf_counter()
            run = train_to_completion(
                path, time=budget_seconds, seed=seed, val=VALIDATION_FRACTION, device="cuda"
            )
            wall_times.append(time.perf_counter() - start_time)
            losses.append(compute_windowed_loss(run.name, validation_text))
        state = run.state
        steps_per_second = state.chars_per_second / run.recipe.tokens_per_step
        speedup = steps_per_second / measure_eager_steps_per_second(run.recipe)
        print_row(
            torch.cuda.get_device_name(),
            f"{budget_seconds} s",
            f"{format_median_range(wall_times, '.1f')} s with start-up",
            state.model,
            format_median_range(losses),
            f"{state.chars_per_second:,} chars/s, {speedup:.1f} times eager",
            *state.notes[1:],
        )
