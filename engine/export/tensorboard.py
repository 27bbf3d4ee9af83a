"""TensorBoard event files. tensorboardX is imported only when a writer is created."""

import textwrap
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rnn_tui.engine.control_chars import escape_controls
from rnn_tui.engine.errors import format_error
from rnn_tui.engine.translation import _

_TAGS = {
    "loss": "loss/train",
    "val_loss": "loss/validation",
    "accuracy": "accuracy/validation",
    "learning_rate": "optimizer/learning_rate",
    "gradient_norm": "optimizer/gradient_norm",
    "chars_per_second": "throughput/chars_per_second",
}
_FLUSH_INTERVAL_SECONDS = 2  # a flush is an fsync


class TensorBoardWriter:
    """Writes one event file for one worker. Its methods are thread-safe.

    Training does not need the file, so an `OSError` is reported once to `warn` and ends the writing.
    tensorboardX's `SummaryWriter` would instead block forever once its thread had died of one.
    """

    def __init__(self, directory: Path, start_step: int, warn: Callable[[str], None]) -> None:
        """`directory` is one run's, and absolute. Its earlier events after `start_step` are voided."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import SessionLog

        self._warn = warn
        self._lock = threading.Lock()
        self._next_flush_time = 0.0
        self._file: Any = None
        try:
            directory.mkdir(parents=True, exist_ok=True)
            # The rest of the name has a resolution of one second.
            self._file = EventsWriter(str(directory / "events"), f".{time.time_ns()}")
        except OSError as error:
            self._stop(error)
        self._write_event(step=start_step + 1, session_log=SessionLog(status=SessionLog.START))

    def write_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        """The keys of `metrics` are columns of `rnn-tui metrics`."""
        values = [{"tag": _TAGS[name], "simple_value": value} for name, value in metrics.items()]
        self._write_event(step=step, summary={"value": values})

    def write_sample(self, step: int, text: str) -> None:
        from tensorboardX import summary

        self._write_event(step=step, summary=summary.text("sample", _format_code_block(text)))

    def close(self) -> None:
        with self._lock:
            try:
                if self._file:
                    self._file.close()
            except OSError as error:
                self._stop(error)
            self._file = None

    def _write_event(self, **fields: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event

        with self._lock:
            if self._file is None:
                return
            try:
                self._file.write_event(Event(wall_time=time.time(), **fields))
                if time.monotonic() >= self._next_flush_time:
                    self._file.flush()
                    self._next_flush_time = time.monotonic() + _FLUSH_INTERVAL_SECONDS
            except OSError as error:
                self._stop(error)

    def _stop(self, error: OSError) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file = None
        message = _("Training continues without TensorBoard events: {error}")
        self._warn(message.format(error=format_error(error)))


def _format_code_block(text: str) -> str:
    """TensorBoard renders text as Markdown, in which nothing can end an indented code block."""
    return textwrap.indent(escape_controls(text), "    ", lambda line: True)
