"""The worker's records of training: losses, throughput and preview samples."""

import json
import math
import time
from collections import deque
from pathlib import Path
from statistics import fmean

import msgspec

from rnn_tui.engine.errors import format_error
from rnn_tui.engine.export.tensorboard import TensorBoardWriter
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.engine.model.checkpoint import Checkpoint
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.metrics import MetricsRecord
from rnn_tui.engine.runs.state_writer import StateWriter, append_line
from rnn_tui.engine.training.reporting import IntervalMetrics, TrainingProgress

# The interval between training losses grows with the elapsed time, so that a month of training
# gives a few thousand records.
_MIN_LOG_INTERVAL_SECONDS = 0.2
_LOG_INTERVAL_FRACTION = 1 / 200
_THROUGHPUT_SAMPLE_COUNT = 41
# After a preview that takes more CPU time than this, saves have none until it is amortized.
_SLOW_PREVIEW_SECONDS = 0.25
_MAX_PREVIEW_FRACTION = 0.02  # of one core


class MetricsLogger:
    """Implements `MetricsSink`."""

    def __init__(self, run_directory: Path, state_writer: StateWriter) -> None:
        self._directory = run_directory
        self._state_writer = state_writer
        self._intervals: list[IntervalMetrics] = []  # since the last record
        self._tensorboard: TensorBoardWriter | None = None
        self._last_log_time = -math.inf
        self._next_preview_time = -math.inf
        self._throughput_samples: deque[TrainingProgress] = deque(maxlen=_THROUGHPUT_SAMPLE_COUNT)

    def open_tensorboard(self, directory: Path, start_step: int) -> None:
        self._tensorboard = TensorBoardWriter(directory, start_step, self._state_writer.warn)

    def close(self) -> None:
        if self._tensorboard:
            self._tensorboard.close()

    def start(self, progress: TrainingProgress) -> None:
        """Invalidate the records that a previous worker wrote after `progress.step`."""
        self._throughput_samples.append(progress)
        if (self._directory / paths.METRICS_FILE).exists():
            marker = _encode(MetricsRecord(resume=progress.step))
            for file_name in (paths.METRICS_FILE, paths.SAMPLES_FILE):
                append_line(self._directory / file_name, "\n" + marker)  # ends any partial line

    def log_interval(self, step: int, seconds: float, interval: IntervalMetrics) -> None:
        self._intervals.append(interval)
        log_interval = max(_MIN_LOG_INTERVAL_SECONDS, seconds * _LOG_INTERVAL_FRACTION)
        if seconds - self._last_log_time >= log_interval:
            self.flush(step, seconds)

    def flush(self, step: int, seconds: float) -> None:
        intervals = self._intervals
        if not intervals:
            return
        self._intervals = []
        self._last_log_time = seconds
        weights = [interval.step_count for interval in intervals]
        means = {
            name: fmean([getattr(interval, name) for interval in intervals], weights)
            for name in ("loss", "learning_rate", "gradient_norm")
        }
        token_count = sum(interval.token_count for interval in intervals)
        duration = sum(interval.seconds for interval in intervals)
        record = MetricsRecord(
            step=step,
            seconds=round(seconds, 5),
            loss=means["loss"],
            learning_rate=float(f"{means['learning_rate']:.5g}"),
            gradient_norm=float(f"{means['gradient_norm']:.5g}"),
            chars_per_second=round(token_count / duration) if duration else None,
        )
        self._append(record)
        self._state_writer.update(loss=record.loss)

    def log_validation(
        self, step: int, seconds: float, loss: float, accuracy: float | None
    ) -> None:
        self._append(
            MetricsRecord(step=step, seconds=round(seconds, 5), val_loss=loss, accuracy=accuracy)
        )

    def log_progress(self, progress: TrainingProgress) -> None:
        self._throughput_samples.append(progress)
        oldest = self._throughput_samples[0]
        steps_per_second = (progress.step - oldest.step) / (progress.seconds - oldest.seconds)
        total_seconds = progress.budget_seconds or (progress.budget_steps or 0) / steps_per_second
        self._state_writer.update(
            step=progress.step,
            seconds=round(progress.seconds, 3),
            progress=progress.fraction,
            seconds_left=(1 - progress.fraction) * total_seconds,
            chars_per_second=round(steps_per_second * progress.tokens_per_step),
        )
        self._state_writer.write_if_due(progress.seconds)

    def log_preview(self, checkpoint: Checkpoint) -> None:
        """Generate and record a sample. A failure is only logged, as training does not need it."""
        if time.monotonic() < self._next_preview_time:
            return
        start_cpu_seconds = time.thread_time()
        try:
            text = generate_preview(Model(checkpoint, "", self._directory), seed=checkpoint.step)
        except Exception as error:
            message = f"No preview sample at step {checkpoint.step:,}: {format_error(error)}"
            self._state_writer.log(message)
            return
        cpu_seconds = time.thread_time() - start_cpu_seconds
        if cpu_seconds > _SLOW_PREVIEW_SECONDS:
            self._next_preview_time = time.monotonic() + cpu_seconds / _MAX_PREVIEW_FRACTION
        record = json.dumps({"step": checkpoint.step, "text": text})
        append_line(self._directory / paths.SAMPLES_FILE, record)
        self._state_writer.update(sample=text)
        if self._tensorboard:
            self._tensorboard.write_sample(checkpoint.step, text)

    def _append(self, record: MetricsRecord) -> None:
        append_line(self._directory / paths.METRICS_FILE, _encode(record))
        if self._tensorboard and record.step is not None:
            self._tensorboard.write_metrics(record.step, record.get_metrics())


def _encode(record: MetricsRecord) -> str:
    return msgspec.json.encode(record).decode()
