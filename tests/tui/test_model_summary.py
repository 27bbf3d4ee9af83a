from rnn_tui.engine import open_run
from rnn_tui.tui.model_summary import describe_network, format_architecture
from tests.helpers import make_random_checkpoint
from tests.tui.app_driver import run_app


def test_a_model_size_separates_the_recurrent_weights_from_the_ngram_table():
    checkpoint = make_random_checkpoint(layer_count=1)
    values = describe_network(checkpoint.config)
    assert values["Recurrent weights"] == f"{4 * 12 * (8 + 12 + 2):,}"
    assert values["N-gram table weights"] == f"{64 * 8}"
    assert values["Parameters"] == f"{sum(array.size for array in checkpoint.weights.values()):,}"


def test_the_architecture_names_what_a_model_has_beyond_its_cell():
    def format_model(**options):
        return format_architecture(make_random_checkpoint(**options).config)

    assert format_model(max_ngram_length=0) == "plain LSTM 2×12"
    assert format_model(cell="rnn") == "vanilla RNN 2×12"
    assert format_model(match_orders=(2,), mlp_size=4) == "LSTM 2×12 + n-grams + matches + MLP"


def test_match_orders_and_mlp_size_are_listed_only_if_used():
    values = describe_network(make_random_checkpoint(match_orders=(2, 12), mlp_size=1024).config)
    assert values["Match orders"] == "suffixes of 2, 12 characters"
    assert values["MLP size"] == "1,024 units after each layer"
    text = str(describe_network(make_random_checkpoint().config))
    assert "Match" not in text
    assert "MLP" not in text


async def test_the_run_details_have_labeled_results(finished_runs):
    async with run_app("prose", size=(120, 60)) as driver:
        await driver.wait_for_text("prose · finished")
        await driver.press("2", "enter")
        loss = f"{open_run('prose').state.val_loss:.3f} nats/char"
        await driver.wait_for_text("Validation loss", loss, "Recurrent weights", "Snapshots")
