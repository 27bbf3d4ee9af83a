import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from rnn_tui.engine import UserError, load, open_run, write_report
from rnn_tui.engine.inference.preview import generate_preview
from rnn_tui.engine.runs import report
from rnn_tui.engine.runs.metrics import MetricPoint
from rnn_tui.engine.runs.report import render_report
from rnn_tui.engine.runs.report_plots import choose_max_loss
from rnn_tui.engine.serialization import write_json
from tests.helpers import train_in_process, write_file

MARKUP = '<img src=x onerror="a()">{{ 7*7 }}&lt;'


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def count_elements(self, name):
        return sum(tag == name for tag, _ in self.elements)


def copy_run(source_name, name, **state_changes):
    source = open_run(source_name)
    directory = shutil.copytree(source.directory, source.directory.with_name(name))
    write_json(directory / "state.json", replace(source.state, **state_changes))
    return open_run(name)


def test_report_has_the_best_run_plots_settings_samples_and_commands(finished_runs, tmp_path):
    best = copy_run("poems", "best", val_loss=0.0001)
    comparison = write_report(["poems", "best"], tmp_path / "report.html")
    assert comparison.best.name == "best"
    page = ParsedPage((tmp_path / "report.html").read_text())
    assert "The best run is best, with validation loss 0.0001." in page.texts
    titles = [attributes.get("aria-label") for _, attributes in page.elements]
    assert {"Validation loss", "Training loss", "Learning rate", "Gradient norm"} < set(titles)
    assert page.count_elements("polyline") == 2 * len([*filter(None, titles)])
    assert page.texts[page.texts.index("hidden") + 2] == "48"
    assert generate_preview(load("best"), 0) in page.texts
    assert f"{best.command}\nrnn-tui sample best" in page.texts


def test_report_is_self_contained_and_users_text_stays_text(tmp_path):
    corpus = write_file(tmp_path, f"{MARKUP}</pre>\x1b\u202e\n" * 60, f"{MARKUP}.txt")
    run = train_in_process(corpus, name=MARKUP, steps=60, hidden=16, format="lines", lr=0.05)
    copy_run(MARKUP, "failed", status="failed", error=f"{MARKUP}\udc80", notes=[MARKUP + "note"])
    html = render_report([run, "failed"])
    page = ParsedPage(html)
    assert {MARKUP, f"{MARKUP}‹DC80›", f"{MARKUP}note", str(corpus)} < set(page.texts)
    assert any("</pre>␛‹202E›" in text for text in page.texts)
    for tag, attributes in page.elements:
        assert tag not in ("img", "script", "link", "iframe")
        assert not {"src", "onerror"} & set(attributes)
        assert attributes.get("href", "#").startswith("#")
    assert "url(" not in html


def test_corrupt_and_unstarted_runs_do_not_prevent_a_report(finished_runs):
    (open_run("pairs").directory / "best.safetensors").write_bytes(b"truncated")
    (open_run("pairs").directory.with_name("empty")).mkdir()
    text = "\n".join(ParsedPage(render_report(["pairs", "tags", "empty"])).texts)
    for expected in ("is corrupt", "state.json", "Validation set B", "No validation loss"):
        assert expected in text
    assert "rnn-tui predict tags" in text
    assert "none is ranked" in render_report("empty")


def test_only_the_best_runs_of_each_validation_set_are_plotted(finished_runs, monkeypatch):
    monkeypatch.setattr(report, "MAX_DETAILED_RUNS", 2)
    copy_run("list", "worse", val_loss=9)
    html = render_report(["worse", "list", "prose"])
    assert "<title>prose</title>" in html
    assert "<title>worse</title>" not in html
    assert ParsedPage(html).count_elements("article") == 3


def test_loss_axis_excludes_initial_losses_and_spikes_but_no_run():
    def make_points(*losses):
        return [MetricPoint(1 + 50 * index, 0, loss) for index, loss in enumerate(losses)]

    healthy = [make_points(9, 2, 1), make_points(9, 2.5, 1), []]
    assert choose_max_loss(healthy) == 2.5
    assert choose_max_loss([*healthy, make_points(9, 3, 1e6)]) == 6
    assert choose_max_loss([*healthy, make_points(9, 7, 6)]) == 7


def test_only_an_earlier_report_is_replaced_without_overwrite(finished_runs, tmp_path):
    output = write_file(tmp_path, "<p>my notes</p>", "index.html")
    with pytest.raises(UserError, match="exists"):
        write_report("list", output)
    assert output.read_text() == "<p>my notes</p>"
    write_report("list", output, overwrite=True)
    write_report("poems", output)
    assert "rnn-tui sample poems" in output.read_text()


def test_invalid_or_cancelled_request_writes_nothing(finished_runs, tmp_path):
    def cancel(fraction):
        raise KeyboardInterrupt

    directory = tmp_path / "output"
    directory.mkdir()
    for runs, name, message in [
        ("list", "r.pdf", r"\.html, not \.pdf"),
        ("lsit", "r.html", "Did you mean list"),
        ([], "r.html", "at least one run"),
    ]:
        with pytest.raises(UserError, match=message):
            write_report(runs, directory / name)
    with pytest.raises(KeyboardInterrupt):
        write_report("list", directory / "r.html", progress=cancel)
    assert not list(directory.iterdir())
