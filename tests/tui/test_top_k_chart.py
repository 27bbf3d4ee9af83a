from rnn_tui.engine import Step
from rnn_tui.engine.drafts.session_state import DisplayedPrediction
from rnn_tui.tui.widgets.top_k_chart import TopKChart
from tests.tui.app_driver import run_app


async def test_labels_of_double_width_characters_are_not_truncated():
    prediction = Step(char="名词", p=0.6, top=[("名词", 0.6), ("形容词", 0.4)])
    async with run_app() as driver:
        chart = driver.main_screen.query_one(TopKChart)
        chart.show_prediction(DisplayedPrediction(step=prediction), bar_count=2)
        rows = chart.render_rows(width=22, height=2)
    assert [row[0][0].split() for row in rows] == [["1", "名词"], ["2", "形容词"]]
