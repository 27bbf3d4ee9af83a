"""Running the app on a real terminal, which may send invalid bytes or disconnect at any time."""

import asyncio
import codecs
import os
import signal
import sys
import threading
from collections.abc import Sequence

from rnn_tui.engine.errors import UserError
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_stderr
from rnn_tui.tui.language import pop_restart_state, restart_in_other_language
lazy from rnn_tui.engine.runs.store import list_runs
lazy from rnn_tui.tui.app import RnnApp
lazy from rnn_tui.tui.navigation import Tab
lazy from rnn_tui.tui.textual_compat import enable_alt_digit_keys, set_input_decoder

_EXIT_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
_EXIT_TIMEOUT_SECONDS = 2


class _LenientUtf8Decoder(codecs.getincrementaldecoder("utf-8")):  # type: ignore[misc]
    """Textual's decoder is strict, so a mouse report after a tmux reattach would end the app."""

    def __init__(self) -> None:
        super().__init__("ignore")

    def decode(self, data: bytes, final: bool = False) -> str:  # noqa: FBT001, FBT002
        if not data:  # end of file: the terminal has closed, possibly without sending SIGHUP
            os.kill(os.getpid(), signal.SIGHUP)
        return str(super().decode(data, final))


def run_app(corpus: str | Sequence[str] | None = None, *, tutorial_only: bool = False) -> None:
    """Run the app with `corpus` selected and, with `tutorial_only`, the lesson open."""
    if not (sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()):
        raise UserError(
            _(
                "The app needs a terminal (over SSH, use `ssh -t`). Without one, run "
                "`rnn-tui train CORPUS`, then `rnn-tui sample NAME`; `rnn-tui --help` has the rest."
            )
        )
    # With the kitty keyboard protocol, some terminals drop the text from an input method.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    os.environ.setdefault("TEXTUAL_ANIMATIONS", "none")  # they would saturate a slow connection
    set_input_decoder(_LenientUtf8Decoder)
    enable_alt_digit_keys()
    initial_tab = Tab.LESSON if tutorial_only else Tab.HOME
    if restart_state := pop_restart_state():
        tab_name, corpus = restart_state
        initial_tab = Tab(tab_name)
    app = RnnApp(corpus, initial_tab=initial_tab)
    asyncio.run(_run_with_signal_handlers(app))
    if app.restart_state:
        restart_in_other_language(*app.restart_state)
    if active_names := [state.name for state in list_runs() if state.status.is_active]:
        message = _(
            "Still training: {names}. `rnn-tui` shows it again; `rnn-tui pause NAME` stops it."
        )
        print_stderr(message.format(names=", ".join(active_names)))
    if app.return_code:
        raise SystemExit(app.return_code)


async def _run_with_signal_handlers(app: RnnApp) -> None:
    loop = asyncio.get_running_loop()

    def handle_exit_signal(*_arguments: object) -> None:
        # Restoring a terminal that has closed, or stopped reading, would block forever.
        watchdog = threading.Timer(_EXIT_TIMEOUT_SECONDS, os._exit, [1])
        watchdog.daemon = True
        watchdog.start()
        app.state.save()
        loop.call_soon_threadsafe(app.exit)
        for signal_number in _EXIT_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)

    for signal_number in _EXIT_SIGNALS:
        signal.signal(signal_number, handle_exit_signal)
    await app.run_async()
