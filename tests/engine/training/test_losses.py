import pytest
import torch

from rnn_tui.engine.model.char_rnn import LogitBonus
from rnn_tui.engine.training.losses import cross_entropy, sampled_cross_entropy


@pytest.mark.parametrize("bonus_scale", [0, 8])
def test_sampled_cross_entropy_approximates_the_exact_loss_on_average(bonus_scale):
    torch.manual_seed(0)
    vocab_size = 3000
    output_layer = torch.nn.Linear(8, vocab_size)
    layer_outputs = torch.randn(50, 8)
    targets = torch.randint(vocab_size, (50,))
    unigram_counts = torch.ones(vocab_size)
    bonus = LogitBonus(torch.randint(vocab_size, (50, 3)), torch.rand(50, 3) * bonus_scale)
    bonus.indices[:25, 0] = targets[:25]
    estimates = [
        sampled_cross_entropy(
            output_layer,
            layer_outputs,
            targets,
            unigram_counts,
            1 - torch.rand(vocab_size),
            bonus if bonus_scale else None,
        )
        for _ in range(30)
    ]
    exact_loss = cross_entropy(output_layer(layer_outputs).scatter_add(1, *bonus), targets).item()
    assert torch.stack(estimates).mean().item() == pytest.approx(exact_loss, rel=0.005)
