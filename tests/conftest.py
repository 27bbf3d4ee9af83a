import random
import shutil

import pytest

from rnn_tui.engine.runs.store import list_runs, open_run
from rnn_tui.engine.translation import Language, set_language
from tests.helpers import POEMS, WORDS, generate_names, generate_prose, train_in_process, write_file

set_language(Language.ENGLISH)  # whatever the developer's locale; subprocesses inherit it


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Give each test its own data directory, and stop the workers that it leaves running."""
    directory = tmp_path / "home"
    monkeypatch.setenv("RNN_TUI_HOME", str(directory))
    monkeypatch.delenv("NO_COLOR", raising=False)
    yield directory
    monkeypatch.setenv("RNN_TUI_HOME", str(directory))  # the test may have changed it
    for state in list_runs():
        if state.status.is_active and not state.is_remote:
            open_run(state.name).delete()


@pytest.fixture(scope="session")
def trained_runs_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    rng = random.Random(0)
    word_rows = [[rng.choice(WORDS.split()) for _ in range(4)] for _ in range(600)]
    corpora = {
        "prose": generate_prose(),
        "list": "\n".join(generate_names()),
        "poems": "\n".join(POEMS.split() * 12 + [poem[:12] for poem in POEMS.split()]),
        "pairs": "".join(f"{name}\t{name[-2:].upper()}\n" for name in generate_names()),
        "tags": "".join(
            "".join(words) + "\t" + "".join("^".ljust(len(word), "-") for word in words) + "\n"
            for words in word_rows
        ),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RNN_TUI_HOME", str(directory))
        for name, content in corpora.items():
            file = write_file(directory, content, f"{name}.txt")
            state = train_in_process(file, name=name, steps=200, hidden=48).state
            assert state.status == "finished", state.error
    return directory / "runs"


@pytest.fixture
def finished_runs(trained_runs_template, data_directory):
    """Five small finished runs: prose, list, poems, pairs and tags."""
    shutil.copytree(trained_runs_template, data_directory / "runs")


@pytest.fixture
def corpus_file(tmp_path):
    return write_file(tmp_path, generate_prose(), "prose.txt")
