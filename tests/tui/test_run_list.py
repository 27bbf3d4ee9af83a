import random

from rich.cells import cell_len

from rnn_tui.engine.runs.state import RunState
from rnn_tui.tui.panes.run_list import RunList
from rnn_tui.tui.widgets.row_widget import elide_middle, get_row_width
from tests.tui.app_driver import run_app


def test_elided_text_has_the_requested_width_and_keeps_its_end():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices("ab 唐诗=-", k=rng.randrange(30)))
        width = rng.randrange(30)
        assert cell_len(elide_middle(text, width)) == width, (text, width)
    assert elide_middle("shakespeare-sweep1-lr=0.01", 16) == "shake…p1-lr=0.01"


async def test_rows_fit_any_width_and_keep_the_status_and_the_loss():
    states = [
        RunState(name="唐诗" * 20, status="finished", val_loss=1.5, corpus="诗.json", step=10**6),
        RunState(name="b", status="paused", val_loss=12.25, accuracy=0.5, model="LSTM 1×64"),
    ]
    async with run_app():
        run_list = RunList()
        run_list.set_runs(states, 0)
        for width in range(28, 200):
            rows = run_list.render_rows(width, 3)
            assert [get_row_width(row) for row in rows] == [width] * 3
            header, first, second = ("".join(text for text, _ in row) for row in rows)
            assert all(label in header for label in ("RUN", "STATUS", "VAL LOSS"))
            assert "finished" in first
            assert "12.250" in second
