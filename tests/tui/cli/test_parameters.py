import pytest

from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.tui.cli.app import dispatch
from tests.helpers import run_cli


def test_train_help_lists_every_run_setting(capsys):
    assert dispatch(["train", "--help"]) == 0
    help_text = capsys.readouterr().out
    unwrapped_text = "".join(help_text.split())
    for spec in RUN_SETTING_SPECS.values():
        assert spec.flag in help_text.split()
        assert "".join(spec.help.split()) in unwrapped_text
        if spec.value_type is not bool:
            assert "|".join(spec.choices) in unwrapped_text
        elif spec.negative_flag:
            assert spec.negative_flag in help_text.split()


@pytest.mark.parametrize(
    ("line", "expected"), [("sa", "sample"), ("sample pr", "prose"), ("train ta", "tang-poems")]
)
def test_shell_completes_commands_runs_and_corpora(finished_runs, line, expected):
    environment = {
        "_RNN_TUI_COMPLETE": "complete_bash",
        "COMP_WORDS": f"rnn-tui {line}",
        "COMP_CWORD": str(len(line.split())),
    }
    assert run_cli(env=environment).stdout.split() == [expected]
