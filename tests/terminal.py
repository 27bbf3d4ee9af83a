"""A terminal emulator on a pseudo-terminal, for end-to-end tests and benchmarks."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time

import pyte

# These describe the terminal that runs the tests, not the emulated one.
EXCLUDED_ENVIRONMENT_VARIABLES = ("COLUMNS", "LINES", "TMUX", "COLORTERM")


class Terminal:
    """Runs `command` on a pseudo-terminal of `size` (columns, rows) and emulates its screen."""

    def __init__(self, command, size=(120, 36), **env):
        columns, rows = size
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.initial_attributes = termios.tcgetattr(self.master)
        self.received = bytearray()
        self._parsed_byte_count = 0
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        inherited_env = {
            name: value
            for name, value in os.environ.items()
            if name not in EXCLUDED_ENVIRONMENT_VARIABLES
        }
        self.process = subprocess.Popen(
            [str(argument) for argument in command],
            env=inherited_env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | env,
            preexec_fn=self._set_up_child,
        )

    def _set_up_child(self):
        os.login_tty(self.slave)
        # A test run started as a background job inherits SIG_IGN for these signals.
        for signal_number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_DFL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    @property
    def screen(self):
        """The visible text, one line per terminal row."""
        self._stream.feed(bytes(self.received[self._parsed_byte_count :]))
        self._parsed_byte_count = len(self.received)
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return "\n".join("".join(row[x].data for x in range(self._screen.columns)) for row in rows)

    def send_keys(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def read_output(self, timeout=0.05, max_bytes=1 << 16):
        """Append at most `max_bytes` to `received`, waiting up to `timeout` seconds for them."""
        if select.select([self.master], [], [], max(0, timeout))[0]:
            self.received += os.read(self.master, max_bytes)

    def read_for(self, seconds):
        """Read output for `seconds` and return the number of bytes received."""
        initial_byte_count = len(self.received)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.read_output(deadline - time.monotonic())
        return len(self.received) - initial_byte_count

    def wait_until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, (
                f"condition not met within {timeout} s; the screen shows:\n{self.screen}"
            )
            self.read_output()

    def wait_for_text(self, *texts):
        self.wait_until(lambda: all(text in self.screen for text in texts))

    def wait_for_exit(self):
        """Wait for the process to exit, read its remaining output and return its exit code."""
        self.wait_until(lambda: self.process.poll() is not None)
        self.read_for(0.05)
        return self.process.returncode
