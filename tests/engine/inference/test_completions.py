"""The default length limit, and the reporting of truncated outputs."""

import pytest

from rnn_tui.engine import Model, load
from rnn_tui.tui.cli import model_commands
from tests.engine.data.corpus_helpers import store_corpus
from tests.engine.inference.model_helpers import generate_text, make_counting_checkpoint
from tests.helpers import write_file


def make_counting_model(directory, data_format, output_length, corpus_text):
    corpus = store_corpus(write_file(directory, corpus_text), data_format, directory / "run")
    return Model(make_counting_checkpoint(data_format, output_length), "count", corpus.directory)


@pytest.mark.parametrize(("data_format", "prefix"), [("lines", ""), ("pairs", "x\t")])
def test_default_length_covers_the_longest_training_output(tmp_path, capsys, data_format, prefix):
    expected = "a" * 1200
    run_model = make_counting_model(tmp_path, data_format, 1200, f"{prefix}a\n{prefix}{expected}\n")
    path = tmp_path / "exported.safetensors"
    run_model.export(path)
    for model in (run_model, load(path)):
        assert next(model.sample()) == expected
        assert generate_text(model) == expected + "\n"
        if data_format == "pairs":
            assert list(model.predict(["x"])) == [expected]
    model_commands.sample(str(path), count=1)
    assert tuple(capsys.readouterr()) == (expected + "\n", "")


def test_truncation_at_the_default_length_warns():
    with pytest.warns(UserWarning, match="length=1000"):
        (prediction,) = Model(make_counting_checkpoint("pairs", 1200), "").predict(["x"])
    assert (len(prediction), prediction.truncated) == (1000, True)
    model = Model(make_counting_checkpoint("lines", 501), "")
    with pytest.warns(UserWarning, match="length=500"):
        assert next(model.sample()).truncated
    with pytest.warns(UserWarning, match="length=500"):
        assert len(list(model.generate())) == 500


@pytest.mark.filterwarnings("error")
def test_truncated_item_is_never_novel(tmp_path):
    model = make_counting_model(tmp_path, "lines", 5, "a\naa\n")
    assert list(model.sample(novel=True, length=4)) == []
    assert list(model.sample(novel=True, length=5)) == ["aaaaa"]
    items = [next(model.sample("a", length=length)) for length in (1, 3, 4)]
    assert model.classify_items([*items, "aa"]) == ["truncated", "truncated", "new", "known"]
