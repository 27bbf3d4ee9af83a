import shutil
from functools import partial

from rnn_tui.engine import compare_runs, open_run
from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.runs.comparison import RunSummary, compare_summaries, format_group_label
from rnn_tui.engine.runs.state import RunState
from tests.helpers import (
    REPOSITORY_ROOT,
    generate_names,
    generate_prose,
    train_in_process,
    write_file,
)

train_briefly = partial(train_in_process, steps=2, hidden=4, ngrams=0)


def make_summary(name, val_loss=None, digest="x", requested=None, **automatic):
    state = RunState(
        name=name, status=RunStatus.FINISHED, val_loss=val_loss, validation_digest=digest
    )
    requested = {"corpus": ["text"]} | (requested or {})
    return RunSummary(state, requested | automatic, frozenset(requested))


def list_groups(comparison):
    return sorted(sorted(run.name for run in ranking) for ranking in comparison.rankings)


def test_one_validation_set_has_a_best_run():
    losses = {"a": 2.0, "b": 1.0, "c": None, "d": 2.0, "e": 3.0}
    comparison = compare_summaries([make_summary(*entry) for entry in losses.items()])
    assert comparison.best.name == "b"
    assert comparison.rank_labels == {"b": "1", "a": "2", "d": "2", "e": "4"}
    assert [run.name for run in comparison.runs] == list("badec")
    assert comparison.describe_best() == ["The best run is b, with validation loss 1.0000."]


def test_losses_of_different_validation_sets_are_not_ranked_together():
    entries = [("easy", 0.1, "y"), ("a", 2, "x"), ("b", 1, "x"), ("u", 5, None), ("v", 6, None)]
    comparison = compare_summaries([make_summary(*entry) for entry in entries])
    assert comparison.best is None
    assert comparison.rank_labels == {"b": "A1", "a": "A2", "easy": "B1", "u": "C1", "v": "D1"}
    assert comparison.describe_best() == [
        "The runs use 4 validation sets, whose losses are not comparable.",
        "The best run on validation set A is b, with validation loss 1.0000.",
    ]


def test_group_labels_continue_after_z():
    assert [*map(format_group_label, [0, 25, 26, 27, 702])] == ["A", "Z", "AA", "AB", "AAA"]


def test_differing_settings_are_split_by_who_chose_them():
    a = make_summary("a", requested={"cell": "gru", "hidden": 8}, lr=0.0123456, batch=4)
    b = make_summary("b", requested={"cell": "lstm", "lr": 0.0123456}, hidden=8, batch=2)
    comparison = compare_summaries([a, b])
    assert (comparison.varied_settings, comparison.derived_settings) == (["cell"], ["batch"])
    assert (a.format_setting("lr"), b.format_setting("lr")) == ("0.01235", "0.0123456")


def test_unresolved_value_differs_only_from_a_requested_one():
    started = make_summary("started", requested={"hidden": 8}, lr=0.1, seed=0)
    comparison = compare_summaries([started, make_summary("queued")])
    assert (comparison.varied_settings, comparison.derived_settings) == (["hidden"], [])


def test_validation_set_is_identified_by_its_text(tmp_path):
    text = generate_prose(3000)
    prose = write_file(tmp_path, text, "prose.txt")
    # Another vocabulary, and so other token ids, with the same last tenth.
    edited = write_file(tmp_path, "#" + text[1:], "edited.txt")
    names = write_file(tmp_path, "\n".join(generate_names(300)), "names.txt")
    runs = [
        train_briefly(prose, name="prose"),
        train_briefly(prose, name="prose-seed", seed=1, val=0.1),
        train_briefly(edited, name="prose-edited"),
        train_briefly(prose, name="prose-longer", val=0.2),
        train_briefly(prose, name="unvalidated", val=0),
        train_briefly(names, name="names"),
        train_briefly(names, name="names-gru", cell="gru"),
        train_briefly(names, name="names-seed", seed=1),
    ]
    comparison = compare_runs([*runs, "prose"])
    assert list_groups(comparison) == [
        ["names", "names-gru"],
        ["names-seed"],
        ["prose", "prose-edited", "prose-seed"],
        ["prose-longer"],
    ]
    assert [run.name for run in comparison.unranked] == ["unvalidated"]
    assert compare_runs(["names", "names-gru"]).varied_settings == ["cell"]


def test_validation_file_is_one_set_for_any_corpus_and_seed(tmp_path):
    validation_file = write_file(tmp_path, "\n".join(generate_names(50, seed=9)), "val.txt")
    runs = [
        train_briefly(
            write_file(tmp_path, "\n".join(generate_names(300, seed)), f"{seed}.txt"),
            name=f"seed-{seed}", seed=seed, val_file=str(validation_file),
        )
        for seed in (0, 1)
    ]  # fmt: skip
    assert list_groups(compare_runs(runs)) == [["seed-0", "seed-1"]]


def test_format_1_runs_are_grouped_by_corpus(data_directory):
    names = ["gru-lines", "gru-text", "lstm-lines", "lstm-text"]
    for name in names:
        fixture = REPOSITORY_ROOT / "tests/fixtures/format-1/runs" / name
        shutil.copytree(fixture, data_directory / "runs" / name)
    assert list_groups(compare_runs(names)) == [names[::2], names[1::2]]


def test_run_with_unreadable_settings_is_still_ranked(finished_runs):
    (open_run("list").directory / "run.json").write_text("{")
    comparison = compare_runs(["list", "prose"])
    assert list_groups(comparison) == [["list"], ["prose"]]
    assert comparison.varied_settings == []
