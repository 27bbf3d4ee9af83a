import json

from rnn_tui.engine import Draft, save_draft
from tests.helpers import make_random_model, run_cli


def test_drafts_are_listed_printed_named_and_deleted():
    draft = Draft(make_random_model(), seed=7)
    draft.insert("a cab\n月")
    draft_id = save_draft(draft).id
    assert run_cli("drafts", draft_id, "--rename", "story").returncode == 0
    assert run_cli("drafts").stdout.splitlines()[1].split()[:3] == [draft_id, "random", "7"]
    assert run_cli("drafts", "story").stdout == "a cab\n月\n"
    assert "Did you mean story?" in run_cli("drafts", "stori").stderr
    assert run_cli("drafts", "story", "--delete").returncode == 0
    assert json.loads(run_cli("drafts", "--json").stdout) == []
