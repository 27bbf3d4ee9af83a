"""The large corpora on a CUDA GPU: beside a transformer, and with other architectures."""

from contextlib import nullcontext
from unittest import mock

from rnn_tui.engine.model import char_rnn
from tests.benchmarks.bench import print_row, select_window_starts, split_train_validation
from tests.benchmarks.scaling import MAX_WINDOW_COUNT, TEXT_SETTINGS, WINDOW_LENGTH, compute_loss
from tests.benchmarks.transformer import GPU_TRANSFORMER, TransformerTrainer
from tests.helpers import train_in_process

LARGE_CORPORA = ("prose.txt", "linux.txt")
BUDGET_SECONDS = 30
TRANSFORMER_BUDGET_SECONDS = 60
VARIANT_BUDGET_SECONDS = 8
# In order of importance. `head` selects the multi-head kernel, and the other keys are settings.
VARIANTS = (
    "",
    "optimizer=muon",
    "layers=2,hidden=512,batch=512,window=64,optimizer=muon",
    "layers=4,hidden=512,batch=256,window=128,optimizer=muon,head=64",
    "layers=4,hidden=512,batch=256,window=128,optimizer=muon,head=128",
    "layers=1,hidden=1024,batch=512,optimizer=muon",
    "layers=4,hidden=512,batch=256,window=128,optimizer=adam,head=64",
    "layers=4,hidden=512,batch=256,window=128,optimizer=muon,head=64,mlp=0",
)


def train_and_report(context, name, label, **settings):
    """Train in this process, whose start-up is paid once for all runs."""
    path = context.get_dataset_path(name)
    run = train_in_process(path, **TEXT_SETTINGS | {"device": "auto"} | settings)
    state = run.state
    if state.error:
        print_row(name, label, state.error)
        return
    _, validation_text = split_train_validation(context.read_corpus(name))
    print_row(
        name,
        label,
        f"{state.seconds:.0f} s: {compute_loss(run.name, validation_text):.3f}",
        f"{state.model} on {state.device}, {state.chars_per_second:,} chars/s",
        *state.notes[1:],
    )
    run.delete()


def benchmark_gpu_transformer(context):
    """Default settings against a transformer that has twice the time. Cases are corpora."""
    for name in context.get_cases(*LARGE_CORPORA):
        train_and_report(context, name, "defaults", time=BUDGET_SECONDS)
        train_text, validation_text = split_train_validation(context.read_corpus(name))
        transformer = TransformerTrainer(train_text, validation_text, GPU_TRANSFORMER)
        transformer.train_for(TRANSFORMER_BUDGET_SECONDS)
        starts = select_window_starts(len(validation_text), WINDOW_LENGTH, MAX_WINDOW_COUNT)
        loss = transformer.compute_windowed_loss(starts, WINDOW_LENGTH)
        print_row(name, "transformer", f"{TRANSFORMER_BUDGET_SECONDS} s: {loss:.3f}")


def patch_multi_head_layers(head_size):
    from tests.benchmarks.multi_head_lstm import MultiHeadLSTM  # it needs Triton

    def build_layer(config, index):
        return MultiHeadLSTM(config.get_layer_input_size(index), config.hidden_size, head_size)

    return mock.patch.object(char_rnn, "_build_layer", build_layer)


def benchmark_gpu_variants(context):
    """Other architectures and optimizers on prose.txt at equal time. Cases are KEY=VALUE,..."""
    for case in context.get_cases(*VARIANTS):
        settings = dict(pair.split("=") for pair in case.split(",") if pair)
        head_size = int(settings.pop("head", 0))
        if "steps" not in settings:
            settings.setdefault("time", VARIANT_BUDGET_SECONDS)
        with patch_multi_head_layers(head_size) if head_size else nullcontext():
            train_and_report(context, LARGE_CORPORA[0], case or "defaults", **settings)
