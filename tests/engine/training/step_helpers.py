import torch

from rnn_tui.engine.data.special_tokens import SPECIAL_TOKEN_COUNT
from rnn_tui.engine.enums import OptimizerName
from rnn_tui.engine.model.char_rnn import CharRNN
from rnn_tui.engine.training.config import TrainConfig
from rnn_tui.engine.training.cpu_parallel import ShardExecutor
from rnn_tui.engine.training.train_step import Batch, TrainStep
from tests.helpers import make_random_checkpoint

BATCH_COUNT = 3


def create_train_step(device, cell="lstm", optimizer="adam", autocast_dtype=None, hidden_size=12):
    """Return a small `TrainStep` with every feature of its cell, and its packed batches."""
    options = {} if cell == "rnn" else {"match_orders": (1, 3), "mlp_size": 2 * hidden_size}
    model_config = make_random_checkpoint(cell, hidden_size=hidden_size, **options).config
    config = TrainConfig(
        model=model_config,
        optimizer=OptimizerName(optimizer),
        learning_rate=0.01,
        batch_size=8,
        sequence_length=5,
        weight_decay=0.1,
        dropout=0.1,
        input_dropout=0.1,
        ngram_learning_rate=0.5,
    )
    torch.manual_seed(0)
    packed_row_count = sum(Batch.get_row_counts(config))
    batches = torch.randint(
        SPECIAL_TOKEN_COUNT,
        model_config.input_vocab_size,
        (BATCH_COUNT, packed_row_count, config.batch_size),
    )
    batches[:, -1] = 1  # the carry-state mask
    model = CharRNN(model_config).to(device)
    unigram_counts = [1] * model_config.output_vocab_size
    step = TrainStep(model, config, ShardExecutor(1), autocast_dtype, unigram_counts)
    return step, batches.to(device)
