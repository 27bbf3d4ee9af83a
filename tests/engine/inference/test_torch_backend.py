import torch

from rnn_tui.engine.model.char_rnn import CharRNN
from tests.gpu import backend_parity
from tests.helpers import make_random_checkpoint


class TestCpuParity(backend_parity.BackendParity):
    device = "cpu"

    def test_tf32_is_off_during_a_call_and_global_state_is_restored(self, monkeypatch):
        def get_precisions():
            return (
                torch.backends.cudnn.rnn.fp32_precision,
                torch.backends.cuda.matmul.fp32_precision,
            )

        forward = CharRNN.forward
        precisions = set()

        def record_precisions(*arguments, **options):
            precisions.add(get_precisions())
            return forward(*arguments, **options)

        monkeypatch.setattr(CharRNN, "forward", record_precisions)
        initial_precisions = get_precisions()
        rng_state = torch.get_rng_state()
        self.create_models(make_random_checkpoint())[1].score("abc")
        assert precisions == {("ieee", "ieee")}
        assert get_precisions() == initial_precisions
        assert torch.equal(torch.get_rng_state(), rng_state)
