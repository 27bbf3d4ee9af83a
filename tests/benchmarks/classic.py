"""The baseline for time and loss: char-rnn's default hyperparameters in plain fp32 PyTorch."""

import itertools
import time

import torch
from torch import nn
from torch.nn import functional as F

from tests.benchmarks.bench import WINDOW_TARGET_COUNT

BATCH_SIZE = 50
SEQUENCE_LENGTH = 50
HIDDEN_SIZE = 128
LAYER_COUNT = 2
LEARNING_RATE = 2e-3
RMSPROP_ALPHA = 0.95
MAX_GRADIENT_VALUE = 5
VALIDATION_BATCH_SIZE = 32
WARMUP_STEPS = 3
TIMING_SECONDS = 1.5


class ClassicTrainer:
    """A 2x128 LSTM on one-hot input, trained with RMSprop and gradient value clipping."""

    def __init__(self, train_text, validation_text):
        vocabulary = sorted({*train_text, *validation_text})
        char_to_id = {char: index for index, char in enumerate(vocabulary)}
        train_ids = torch.tensor([char_to_id[char] for char in train_text])
        self._validation_ids = torch.tensor([char_to_id[char] for char in validation_text])
        self.steps_per_epoch = (len(train_ids) - 1) // (BATCH_SIZE * SEQUENCE_LENGTH)
        token_count = self.steps_per_epoch * BATCH_SIZE * SEQUENCE_LENGTH
        inputs = split_into_batches(train_ids[:token_count])
        targets = split_into_batches(train_ids[1 : token_count + 1])
        self._batches = itertools.cycle(zip(inputs, targets, strict=True))
        torch.manual_seed(0)
        self._lstm = nn.LSTM(len(vocabulary), HIDDEN_SIZE, LAYER_COUNT)
        self._output = nn.Linear(HIDDEN_SIZE, len(vocabulary))
        self._state = None
        self._parameters = [*self._lstm.parameters(), *self._output.parameters()]
        self._optimizer = torch.optim.RMSprop(self._parameters, LEARNING_RATE, alpha=RMSPROP_ALPHA)

    def train_steps(self, step_count):
        for inputs, targets in itertools.islice(self._batches, step_count):
            logits, self._state = self._forward(inputs, self._state)
            self._optimizer.zero_grad()
            F.cross_entropy(logits, targets.flatten()).backward()
            nn.utils.clip_grad_value_(self._parameters, MAX_GRADIENT_VALUE)
            self._optimizer.step()

    def estimate_epoch_seconds(self):
        """Extrapolate the duration of an epoch from `TIMING_SECONDS` of steps."""
        self.train_steps(WARMUP_STEPS)
        start_time = time.perf_counter()
        step_count = 0
        while time.perf_counter() - start_time < TIMING_SECONDS:
            self.train_steps(1)
            step_count += 1
        return (time.perf_counter() - start_time) / step_count * self.steps_per_epoch

    @torch.no_grad()
    def compute_windowed_loss(self):
        """The same metric as `bench.compute_windowed_loss`, on the validation text."""
        windows = self._validation_ids.unfold(0, WINDOW_TARGET_COUNT + 1, WINDOW_TARGET_COUNT)
        total_loss = 0
        for batch in windows.split(VALIDATION_BATCH_SIZE):
            ids = batch.T
            logits, _ = self._forward(ids[:-1], None)
            total_loss += F.cross_entropy(logits, ids[1:].flatten(), reduction="sum").item()
        return total_loss / (WINDOW_TARGET_COUNT * len(windows))

    def _forward(self, ids, state):
        """Return the logits, [time × batch, vocabulary], and the detached final state."""
        one_hot = torch.zeros(*ids.shape, self._lstm.input_size).scatter_(2, ids[..., None], 1)
        layer_outputs, state = self._lstm(one_hot, state)
        logits = self._output(layer_outputs).flatten(0, 1)
        return logits, tuple(tensor.detach() for tensor in state)


def split_into_batches(ids):
    """Return [time, batch] tensors in which each row continues its text from the previous one."""
    return ids.view(BATCH_SIZE, -1).T.split(SEQUENCE_LENGTH)
