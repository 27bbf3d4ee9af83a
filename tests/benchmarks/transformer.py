"""The transformer baseline: pre-norm blocks with RoPE, QK norm and fused attention, trained with Muon."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from rnn_tui.engine.training.optimizers import orthogonalize

MAX_CONTEXT_LENGTH = 1024
WARMUP_STEPS = 20
EVALUATION_BATCH_SIZE = 128
STEPS_PER_SYNC = 8


def normalize(x):
    return F.rms_norm(x, x.shape[-1:], eps=1e-5)


class Block(nn.Module):
    def __init__(self, hidden_size, head_size):
        super().__init__()
        self.head_size = head_size
        self.qkv = nn.Linear(hidden_size, 3 * hidden_size, bias=False)
        self.output = nn.Linear(hidden_size, hidden_size, bias=False)
        self.up = nn.Linear(hidden_size, 4 * hidden_size, bias=False)
        self.down = nn.Linear(4 * hidden_size, hidden_size, bias=False)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.down.weight)
        frequencies = 1e4 ** -torch.linspace(0, 1, head_size // 2)
        self.register_buffer("angles", torch.arange(MAX_CONTEXT_LENGTH)[:, None] * frequencies)

    def forward(self, x):
        """`x` is [batch, time, hidden]."""
        q, k, v = (
            self.qkv(normalize(x)).unflatten(-1, (3, -1, self.head_size)).permute(2, 0, 3, 1, 4)
        )
        y = F.scaled_dot_product_attention(
            self.apply_rope(q), self.apply_rope(k), v, is_causal=True
        )
        x = x + self.output(y.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(normalize(x))))

    def apply_rope(self, x):
        angles = self.angles[: x.shape[2]]
        cos = angles.cos()
        sin = angles.sin()
        first, second = normalize(x).chunk(2, -1)
        return torch.cat([first * cos + second * sin, second * cos - first * sin], -1).to(x.dtype)


@dataclass(frozen=True)
class TransformerConfig:
    layer_count: int
    hidden_size: int
    head_size: int
    context_length: int
    batch_size: int
    muon_lr: float
    adam_lr: float
    device: str


CPU_TRANSFORMER = TransformerConfig(2, 64, 32, 64, 32, 0.02, 0.01, "cpu")
GPU_TRANSFORMER = TransformerConfig(6, 384, 64, 1024, 32, 0.01, 0.004, "cuda")


class TransformerTrainer:
    """On a GPU it runs in bf16, with compiled blocks. Compilation is outside the budget."""

    def __init__(self, train_text, validation_text, config):
        self.config = config
        self.is_cuda = config.device == "cuda"
        hidden_size = config.hidden_size
        torch.manual_seed(0)
        code_points = np.frombuffer((train_text + validation_text).encode("utf-32-le"), np.uint32)
        counts = np.bincount(code_points)
        ids = torch.from_numpy((np.cumsum(counts > 0, dtype=np.int32) - 1)[code_points])
        ids = ids.to(config.device)
        self.train_ids, self.validation_ids = ids.split([len(train_text), len(validation_text)])
        self.context_length = config.context_length
        counts = counts[counts > 0]
        self.embedding = nn.Embedding(len(counts), hidden_size)
        self.blocks = nn.Sequential(
            *(Block(hidden_size, config.head_size) for _ in range(config.layer_count))
        )
        self.output = nn.Linear(hidden_size, len(counts))
        nn.init.zeros_(self.output.weight)
        self.output.bias.data = torch.tensor(np.log(counts / counts.sum()), dtype=torch.float32)
        nn.ModuleList([self.embedding, self.blocks, self.output]).to(config.device)
        if self.is_cuda:
            for block in self.blocks:
                block.compile(dynamic=False)

    def compute_losses(self, windows):
        """Return the loss of each token after the first of each row of `windows`."""
        windows = windows.long()
        with torch.autocast(self.config.device, torch.bfloat16, enabled=self.is_cuda):
            logits = self.output(normalize(self.blocks(self.embedding(windows[:, :-1]))))
        losses = F.cross_entropy(
            logits.flatten(0, 1).float(), windows[:, 1:].flatten(), reduction="none"
        )
        return losses.view(len(windows), -1)

    def train_for(self, seconds):
        matrices = list(self.blocks.parameters())
        other_parameters = [*self.embedding.parameters(), *self.output.parameters()]
        momenta = [torch.zeros_like(matrix) for matrix in matrices]
        adam = torch.optim.Adam(other_parameters, betas=(0.9, 0.99), fused=True)
        windows = self.train_ids.unfold(0, self.context_length + 1, 1)
        config = self.config
        newton_schulz_dtype = torch.bfloat16 if self.is_cuda else torch.float32

        def compute_batch_loss():
            starts = torch.randint(len(windows), (config.batch_size,), device=config.device)
            return self.compute_losses(windows[starts]).mean()

        torch.autograd.grad(compute_batch_loss(), matrices)[0].sum().item()  # compiles
        start_time = time.perf_counter()
        step = 0
        while (progress := (time.perf_counter() - start_time) / seconds) < 1:
            step += 1
            lr_scale = min(1, step / WARMUP_STEPS) * (1 - progress)
            loss = compute_batch_loss()
            loss.backward()
            if step % STEPS_PER_SYNC == 0:  # so that the clock follows the device
                loss.item()
            nn.utils.clip_grad_norm_([*matrices, *other_parameters], 1)
            adam.param_groups[0]["lr"] = config.adam_lr * lr_scale
            adam.step()
            adam.zero_grad()
            for matrix, momentum in zip(matrices, momenta, strict=True):
                update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
                scale = config.muon_lr * lr_scale * max(1, len(matrix) / matrix.shape[1]) ** 0.5
                matrix.data.sub_(orthogonalize(update, newton_schulz_dtype), alpha=scale)
                matrix.grad = None

    @torch.no_grad()
    def compute_windowed_loss(self, starts, window_length):
        """Score the windows at `starts`. The context slides by half of its length within each."""
        windows = self.validation_ids.unfold(0, window_length + 1, 1)[starts]
        with torch.compiler.set_stance("force_eager"):
            losses = [self._score_windows(batch) for batch in windows.split(EVALUATION_BATCH_SIZE)]
        return torch.cat(losses).mean().item()

    def _score_windows(self, windows):
        stride = self.context_length // 2
        window_length = windows.shape[1] - 1
        losses = [self.compute_losses(windows[:, : self.context_length + 1])]
        for start in range(stride, window_length - self.context_length + 1, stride):
            context = windows[:, start : start + self.context_length + 1]
            losses.append(self.compute_losses(context)[:, stride:])
        return torch.cat(losses, 1)
