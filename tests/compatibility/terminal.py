"""The app on a pseudo-terminal."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import pyte

from tests.compatibility.observations import EXECUTABLE, TIMEOUT_SECONDS

COLUMN_COUNT = 120
ROW_COUNT = 36
CTRL_Q = b"\x11"


class TerminalSession:
    def __init__(self, process, descriptor):
        self.process = process
        self.descriptor = descriptor
        self.screen = pyte.Screen(COLUMN_COUNT, ROW_COUNT)
        self.stream = pyte.ByteStream(self.screen)

    def get_text(self):
        return "\n".join(
            "".join(self.screen.buffer[row][column].data for column in range(COLUMN_COUNT))
            for row in range(ROW_COUNT)
        )

    def send_keys(self, keys):
        os.write(self.descriptor, keys)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.get_text()
            if select.select([self.descriptor], [], [], 0.05)[0]:
                self.stream.feed(os.read(self.descriptor, 1 << 16))

    def wait_for_text(self, *texts):
        self.wait_until(lambda: all(text in self.get_text() for text in texts))

    def quit_app(self):
        self.send_keys(CTRL_Q)
        self.wait_until(lambda: self.process.poll() is not None)
        assert self.process.returncode == 0, self.get_text()


@contextmanager
def start_app(*arguments):
    controller, terminal = os.openpty()
    fcntl.ioctl(controller, termios.TIOCSWINSZ, struct.pack("4H", ROW_COUNT, COLUMN_COUNT, 0, 0))
    environment = {
        key: value
        for key, value in os.environ.items()
        if key not in ("COLUMNS", "LINES", "NO_COLOR", "TMUX")
    }
    process = subprocess.Popen(
        [EXECUTABLE, *arguments],
        env=environment | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"},
        preexec_fn=lambda: os.login_tty(terminal),
    )
    try:
        yield TerminalSession(process, controller)
    finally:
        process.kill()
        process.wait(TIMEOUT_SECONDS)
        os.close(controller)
        os.close(terminal)
