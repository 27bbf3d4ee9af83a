import pytest
from textual import events

from rnn_tui.engine.inference.options import SAMPLING_SPECS
from rnn_tui.engine.inference.request import GenerationOptions
from rnn_tui.engine.setting_spec import SettingSpec
from rnn_tui.engine.settings import RUN_SETTING_SPECS, RunSettings
from rnn_tui.tui.modals.field_grid import FieldSpec
from rnn_tui.tui.modals.form import FormModal
from rnn_tui.tui.modals.menu import MenuItem
from rnn_tui.tui.modals.run_settings import LaunchRequest, RunSettingsModal
from rnn_tui.tui.modals.sampling import SamplingModal
from rnn_tui.tui.modals.setting_fields import (
    build_setting_field,
    get_plain_label,
    parse_field_values,
)
from tests.tui.app_driver import run_app


async def test_a_length_of_zero_is_rejected_and_a_blank_is_the_default(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=3)
        await driver.press("escape", "s")
        await driver.focus_field("length")
        await driver.submit_text("0")
        assert driver.prompt_pane.options.length == 3
        await driver.wait_for_text("length must be", "not 0")
        await driver.submit_text("")
        assert driver.prompt_pane.options.length == 500


async def test_the_settings_form_preserves_globs_with_spaces_and_quotes(tmp_path):
    settings = RunSettings.parse(include=["my notes/*.md", "it's.txt", r"\#a"])
    results = []
    async with run_app() as driver:
        await driver.app.push_screen(RunSettingsModal([str(tmp_path)], settings), results.append)
        initial_value = driver.app.screen.get_values()["include"]
        driver.set_field("include", '"unclosed')
        await driver.press("ctrl+s")
        assert results == []
        await driver.wait_for_text("Include files has an unclosed quote")
        driver.set_field("include", initial_value)
        await driver.press("ctrl+s")
        await driver.wait_until(lambda: results)
    assert results == [LaunchRequest(settings)]


async def test_a_slow_regular_expression_times_out(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=1)
        await driver.press("f2")
        await driver.wait_for_text("r = ")
        await driver.press("slash")
        await driver.submit_text(r"(?s)(.*)(.*)(.*)(.*)(.*)\1\2\3\4\5[#@]")
        await driver.wait_for_text("regular expression timed out")


@pytest.mark.parametrize(
    ("specs", "create_form"),
    [
        (RUN_SETTING_SPECS, lambda: RunSettingsModal(["names"], RunSettings())),
        (SAMPLING_SPECS, lambda: SamplingModal(GenerationOptions())),
    ],
)
async def test_a_newly_declared_setting_is_the_last_field(monkeypatch, specs, create_form):
    async with run_app() as driver:
        await driver.wait_for_text("plain text")
        monkeypatch.setitem(specs, "new_option", SettingSpec("--new-option", int, "A new option."))
        form = create_form()
        await driver.app.push_screen(form)
        await driver.focus_field("new_option")
        await driver.wait_for_text("new-option")
        assert set(specs) <= set(form.get_values())
        assert list(form.get_values())[-1] == "new_option"


async def test_a_cancelled_sampling_form_changes_nothing(finished_runs):
    async with run_app("prose") as driver:
        await driver.generate("a", length=3)
        expected_options = driver.prompt_pane.options
        await driver.press("escape", "s", "9", "escape")
        assert driver.prompt_pane.options == expected_options


async def test_a_failed_export_keeps_the_form_open(finished_runs, corpus_file):
    expected_content = corpus_file.read_bytes()
    async with run_app("prose") as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "e")
        await driver.submit_text(str(corpus_file))
        await driver.wait_until(lambda: driver.app.screen.query(".message.error"))
        assert driver.app.focused.value == str(corpus_file)
    assert corpus_file.read_bytes() == expected_content


async def test_the_settings_form_is_grouped_and_explains_the_focused_setting():
    async with run_app(corpus="latex") as driver:
        await driver.press("s")
        await driver.wait_for_text("Network", "Optimization", RUN_SETTING_SPECS["time"].help)
        await driver.press("down")
        await driver.wait_for_text("--steps", "auto (lstm)")
        await driver.press("up", "up", "up")  # wraps around to the last field, which is scrolled to
        await driver.wait_for_text("Validation file", "--val-file")


def test_every_setting_has_a_plain_label_and_survives_the_form():
    assert [key for key in RUN_SETTING_SPECS if not get_plain_label(key)[0].isupper()] == []
    settings = RunSettings.parse(
        time="90s", cell="gru", lr=1.2345e-5, device="cuda:0,1", header=False, column=["a b", "c"],
        label_from_filename=True, item_separator=" * ", seed=7,
    )  # fmt: skip
    values = {
        key: build_setting_field(key, getattr(settings, key)).value for key in RUN_SETTING_SPECS
    }
    assert RunSettings.parse(**parse_field_values(values)) == settings


async def test_the_settings_of_a_run_that_did_not_start_are_offered_again(corpus_file):
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("s", *"7s")
        driver.set_field("from_model", "missing-model")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.main_screen.query("Toast.-error"))
        await driver.press("s")
        assert driver.app.screen.get_values()["time"] == "7s"


async def test_the_values_of_a_comparison_that_did_not_start_are_offered_again(corpus_file):
    async with run_app(corpus=str(corpus_file)) as driver:
        await driver.wait_for_text("plain text")
        await driver.press("c", "right", "down", *"1,2")
        expected_values = driver.app.screen.get_values()
        corpus_file.unlink()
        await driver.press("enter")
        await driver.wait_until(lambda: driver.main_screen.query("Toast.-error"))
        await driver.press("c")
        assert driver.app.screen.get_values() == expected_values


def create_example_form(field_count=3):
    choices = [MenuItem("first", "1"), MenuItem("second", "2")]
    fields = [
        FieldSpec("poem", "诗", "床前明月光", help="Help of the poem."),
        FieldSpec("choice", "Choice", "1", choices=choices),
        *(FieldSpec(f"text{index}", f"Text {index}") for index in range(field_count - 2)),
    ]
    return FormModal("Form", fields, dict)


async def test_a_burst_of_keys_and_pastes_edits_each_field_in_order():
    results = []
    async with run_app() as driver:
        await driver.app.push_screen(create_example_form(), results.append)
        await driver.send_burst(
            *"春a", "tab", "x", "right", "down", events.Paste("夏 b"), "left", "left", "c",
            "tab", "end", "d", "enter",
        )  # fmt: skip
    assert results == [{"poem": "春ad", "choice": "2", "text0": "夏c b"}]


async def test_a_click_places_the_cursor_in_a_text_field_or_opens_a_menu():
    async with run_app() as driver:
        form = create_example_form()
        await driver.app.push_screen(form)
        await driver.click_text("first")
        await driver.click_text("second")
        await driver.wait_until(lambda: driver.app.screen is form)
        await driver.click_text("明")
        await driver.press("x")
        await driver.click_text("Choice")  # a label does not take the focus
        await driver.press("y")
        await driver.wait_for_text("床前xy明月光", "second", "Help of the poem.")
        assert form.get_values() == {"poem": "床前xy明月光", "choice": "2", "text0": ""}


async def test_a_form_mounts_the_same_widgets_for_any_field_count():
    async with run_app() as driver:
        forms = [create_example_form(3), create_example_form(60)]
        for form in forms:
            await driver.app.push_screen(form)
        assert len(forms[0].query("*")) == len(forms[1].query("*"))
