"""Cross-entropy, and a sampled estimate of it for training with a large vocabulary."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rnn_tui.engine.data.special_tokens import IGNORE_INDEX
from rnn_tui.engine.model.char_rnn import LogitBonus

_MIN_NEGATIVE_SAMPLES = 128  # the candidate count is also a multiple of this


def to_output_indices(target_ids: Tensor, output_id_offset: int) -> Tensor:
    """Convert token ids to indices of the output layer, preserving `IGNORE_INDEX`."""
    return (target_ids - output_id_offset).clamp(min=IGNORE_INDEX)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the sum over the targets that are not ignored."""
    return F.cross_entropy(logits.float(), targets, ignore_index=IGNORE_INDEX, reduction="sum")


def sampled_cross_entropy(
    output_layer: nn.Linear,
    layer_outputs: Tensor,
    targets: Tensor,
    unigram_counts: Tensor,
    uniform_samples: Tensor,
    bonus: LogitBonus | None = None,
) -> Tensor:
    """Sampled softmax over the batch's targets, the outputs with a `bonus`, and some negative samples.

    The negatives are drawn without replacement by priority sampling, with one value in (0, 1] per
    output in `uniform_samples`. Subtracting each one's log inclusion probability from its logit
    makes the normalizer unbiased. The shapes vary between steps, so a CUDA graph cannot use this.
    """
    valid_targets = targets.clamp(min=0)
    sampling_weights = unigram_counts.index_fill(0, valid_targets, torch.inf)
    if bonus:
        sampling_weights.index_fill_(0, bonus.indices.flatten(), torch.inf)
    required_count = int(sampling_weights.isinf().sum())
    candidate_count = (required_count // _MIN_NEGATIVE_SAMPLES + 2) * _MIN_NEGATIVE_SAMPLES
    if candidate_count >= len(sampling_weights):
        logits = output_layer(layer_outputs)
        return cross_entropy(logits.scatter_add(1, *bonus) if bonus else logits, targets)
    priorities, indices = (sampling_weights / uniform_samples).topk(candidate_count + 1)
    candidates = indices[:-1]
    inclusion_probs = (sampling_weights[candidates] / priorities[-1]).clamp(max=1)
    bias = -inclusion_probs.log()
    if output_layer.bias is not None:
        bias = bias + output_layer.bias.index_select(0, candidates)
    logits = F.linear(layer_outputs, output_layer.weight.index_select(0, candidates), bias)
    output_to_column = torch.zeros_like(sampling_weights, dtype=torch.int64)
    output_to_column.index_copy_(0, candidates, torch.arange(candidate_count))
    if bonus:
        logits = logits.scatter_add(1, output_to_column[bonus.indices], bonus.values)
    with torch.autocast("cpu", enabled=False):  # keeps `log_softmax` in bf16, for speed
        log_probs = logits.log_softmax(1).gather(1, output_to_column[valid_targets, None])[:, 0]
    return -(log_probs.float() * (targets != IGNORE_INDEX)).sum()
