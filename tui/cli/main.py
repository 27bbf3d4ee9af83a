"""The entry point: `rnn-tui COMMAND`, or the app when no command is named."""

import atexit
import gc
import os
import sys

from rnn_tui.engine.errors import UserError, format_error
from rnn_tui.engine.translation import Language, set_language
from rnn_tui.tui.cli.output import print_stderr
from rnn_tui.tui.cli.streams import configure_standard_streams
from rnn_tui.tui.language import resolve_language
lazy from rnn_tui.tui.cli.app import dispatch
lazy from rnn_tui.tui.terminal import run_app

# With the default of 2,000 allocations, imports trigger collections that find no garbage.
_GC_THRESHOLD = 100_000
_HELP_OPTIONS = {"-h", "--help"}


def main() -> None:
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips the collection of all objects at exit
    # A second BLAS thread gains little on small matrices, and spin-waits on a core that training needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_standard_streams()
    try:
        if sys.platform == "win32":
            raise UserError("Native Windows is not supported. Install rnn-tui in WSL.")
        arguments = sys.argv[1:]
        if arguments[:1] == ["help"] and not os.path.lexists("help"):  # else it is a corpus
            arguments = [*arguments[1:], "--help"]
        # The lazy imports translate their labels. Typer's help page has no translation.
        is_help_requested = not _HELP_OPTIONS.isdisjoint(arguments)
        set_language(Language.ENGLISH if is_help_requested else resolve_language())
        if arguments or "_RNN_TUI_COMPLETE" in os.environ:
            sys.exit(dispatch(arguments))
        run_app()  # starts faster without importing Typer
    except (UserError, OSError) as error:
        print_stderr(f"rnn-tui: {format_error(error)}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
