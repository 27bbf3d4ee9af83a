import re

import pytest
from rich.cells import cell_len

from rnn_tui.engine.training.tutorial import TutorialTrainer
from rnn_tui.tui.navigation import Tab
from rnn_tui.tui.widgets.rnn_diagram import RnnDiagram
from tests.tui.app_driver import run_app
from tests.tui.chart_helpers import PALETTE, has_curve, join_rows


def render_diagram(trainer, time_step, width=80, height=18):
    """The default size is the diagram's room on a terminal of 80x24."""
    diagram = RnnDiagram(
        word=trainer.word,
        vocabulary=trainer.vocabulary,
        trace=trainer.trace,
        previous_trace=trainer.previous_trace,
        selected_time_step=time_step,
        selected_layer=0,
        palette=PALETTE,
    )
    return join_rows(diagram.render_rows(width, height))


async def test_a_gradient_step_updates_the_diagram():
    async with run_app(initial_tab=Tab.LESSON) as driver:
        await driver.wait_for_text(
            "step 0", "W_xh", "W_hh", "W_hy", "h = tanh(W_hh h + W_xh x)", "y = W_hy h", "✓"
        )
        await driver.wait_for_text("for one gradient step.")
        await driver.press("right", "space")
        await driver.wait_for_text("step 1")
        trace = driver.app.screen.state.trainer.trace
        await driver.wait_for_text(
            "step 1", "▲", "▼", "[{:+.2f} {:+.2f} {:+.2f}]".format(*trace.h[0, 1])
        )


async def test_training_converges_and_recurrence_can_be_disabled():
    async with run_app(initial_tab=Tab.LESSON) as driver:
        await driver.wait_for_text("step 0")
        await driver.press("enter")
        await driver.wait_for_text("spells hello ✓", "The same input “l”")
        await driver.press("m")
        await driver.wait_for_text("recurrence off", "W_hh is zero")
        await driver.press("m")
        await driver.wait_for_text("recurrence on")


async def test_the_optimizer_layers_and_word_can_be_changed():
    async with run_app(initial_tab=Tab.LESSON) as driver:
        await driver.wait_for_text("step 0")
        await driver.press("o", "l")
        await driver.wait_for_text("RMSProp", "W_hh₁ ↑↓", "y = W_hy h₂", "for one gradient step.")
        await driver.press("t")
        await driver.submit_text("好好学习")
        await driver.wait_for_text("y 学")
        await driver.press("enter")
        await driver.wait_for_text("spells 好好学习 ✓")


async def test_a_large_lesson_is_centered_with_a_loss_curve_that_can_be_saved(tmp_path):
    async with run_app(initial_tab=Tab.LESSON, size=(160, 45)) as driver:
        await driver.wait_for_text("step 0")
        await driver.press("space", "space")
        await driver.wait_for_text("step 2", "without recurrence: 0.347")
        lines = [line for line in driver.screen_text.split("\n")[1:-1] if line.strip()]
        left_margin = min(len(line) - len(line.lstrip()) for line in lines)
        right_margin = min(len(line) - len(line.rstrip()) for line in lines)
        assert abs(left_margin - right_margin) <= 2
        assert has_curve(driver.screen_text)
        await driver.press("w")
        await driver.submit_text(str(tmp_path / "loss.svg"))
        await driver.wait_for_text("Wrote")
    assert "<svg" in (tmp_path / "loss.svg").read_text()


def test_each_equation_of_two_layers_uses_the_result_of_the_previous_one():
    trainer = TutorialTrainer(layer_count=2)
    definitions, *value_lines = render_diagram(trainer, 2)[-4:]
    assert definitions.split("    ") == [
        "h₁ = tanh(W_hh₁ h₁ + W_xh₁ x)", "h₂ = tanh(W_hh₂ h₂ + W_xh₂ h₁)", "y = W_hy h₂",
    ]  # fmt: skip
    first, second, output = (
        [float(number) for number in re.findall(r"[+-]\d\.\d\d", line)] for line in value_lines
    )
    assert second[3:6] == pytest.approx(trainer.trace.W_xh[1] @ first[6:], abs=0.02)
    assert output == pytest.approx(trainer.trace.W_hy @ second[6:], abs=0.02)


@pytest.mark.parametrize("layer_count", [1, 2])
@pytest.mark.parametrize(
    "word", ["hello", "好好学习", "床前明月光", "两个黄鹂鸣翠柳", "床前明月光，疑是地上霜。"]
)
def test_every_time_step_of_a_word_fits_80x24(word, layer_count):
    trainer = TutorialTrainer(word, layer_count=layer_count)
    for time_step, target in enumerate(word[1:]):
        lines = render_diagram(trainer, time_step)
        assert len(lines) <= 18
        assert max(map(cell_len, lines)) <= 80
        assert "…" not in "".join(lines)
        assert any(line.startswith(f"y {target}") and "✓" in line for line in lines)


async def test_switching_the_language_keeps_the_progress():
    async with run_app(initial_tab=Tab.LESSON) as driver:
        await driver.wait_for_text("step 0")
        await driver.press("l", "space", "space", "right")
        await driver.wait_for_text("step 2")
        await driver.press("down")
        await driver.wait_for_text("W_hh₂ ↑↓")
        expected = driver.screen_text.partition("\n")[2]  # without the CPU usage
        await driver.press("c")
    async with run_app(initial_tab=Tab.LESSON) as driver:
        await driver.wait_for_text(expected)
        await driver.press("escape", "f8")
        await driver.wait_for_text("step 0")
