"""Multi-head LSTM recurrence in Triton: W_hh is block-diagonal, one block per head.

Each program keeps one head's recurrent weights on chip and runs a tile of batch rows through all
timesteps, so a layer is one launch forward and two backward, with no synchronization between programs.
Gate order is (input, forget, cell, output). With TRITON_INTERPRET=1 it runs on CPU tensors.

This is an experiment of the row `gpu-variants`. The product does not use it.
"""
# ruff: noqa: N803 (Triton's convention for compile-time constants)

import torch
import triton
import triton.language as tl
from torch import nn
from torch.nn import functional as F

BLOCK_ROWS = 16
GRADIENT_SPLITS = 32


@triton.jit
def _compute_tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _run_forward(
    x_ptr,
    w_ptr,
    gates_ptr,
    h_ptr,
    c_ptr,
    seq_len,
    batch_size,
    HIDDEN: tl.constexpr,
    HEAD: tl.constexpr,
    ROWS: tl.constexpr,
):
    head = tl.program_id(0)
    rows = (tl.program_id(1) * ROWS + tl.arange(0, ROWS))[:, None]
    units = tl.arange(0, HEAD)
    w_ptr += head * 4 * HEAD * HEAD + units[:, None] * 4 * HEAD + units[None, :]
    w_i, w_f = tl.load(w_ptr), tl.load(w_ptr + HEAD)
    w_g, w_o = tl.load(w_ptr + 2 * HEAD), tl.load(w_ptr + 3 * HEAD)
    state_offset = rows * HIDDEN + head * HEAD + units[None, :]
    gate_offset = rows * 4 * HIDDEN + head * 4 * HEAD + units[None, :]
    h = tl.load(h_ptr + state_offset)
    c = tl.load(c_ptr + state_offset).to(tl.float32)
    for t in tl.range(seq_len, num_stages=3):
        x = x_ptr + t * batch_size * 4 * HIDDEN + gate_offset
        i = tl.sigmoid(tl.dot(h, w_i) + tl.load(x))
        f = tl.sigmoid(tl.dot(h, w_f) + tl.load(x + HEAD))
        g = _compute_tanh(tl.dot(h, w_g) + tl.load(x + 2 * HEAD))
        o = tl.sigmoid(tl.dot(h, w_o) + tl.load(x + 3 * HEAD))
        c = f * c + i * g
        h = (o * _compute_tanh(c)).to(h_ptr.dtype.element_ty)
        gates = gates_ptr + t * batch_size * 4 * HIDDEN + gate_offset
        tl.store(gates, i)
        tl.store(gates + HEAD, f)
        tl.store(gates + 2 * HEAD, g)
        tl.store(gates + 3 * HEAD, o)
        tl.store(h_ptr + (t + 1) * batch_size * HIDDEN + state_offset, h)
        tl.store(c_ptr + (t + 1) * batch_size * HIDDEN + state_offset, c)


@triton.jit
def _run_backward(
    dh_ptr,
    w_ptr,
    gates_ptr,
    c_ptr,
    dx_ptr,
    seq_len,
    batch_size,
    HIDDEN: tl.constexpr,
    HEAD: tl.constexpr,
    ROWS: tl.constexpr,
):
    head = tl.program_id(0)
    rows = (tl.program_id(1) * ROWS + tl.arange(0, ROWS))[:, None]
    units = tl.arange(0, HEAD)
    w_ptr += head * 4 * HEAD * HEAD + units[:, None] + units[None, :] * 4 * HEAD  # transposed
    w_i, w_f = tl.load(w_ptr), tl.load(w_ptr + HEAD)
    w_g, w_o = tl.load(w_ptr + 2 * HEAD), tl.load(w_ptr + 3 * HEAD)
    state_offset = rows * HIDDEN + head * HEAD + units[None, :]
    gate_offset = rows * 4 * HIDDEN + head * 4 * HEAD + units[None, :]
    dtype = dx_ptr.dtype.element_ty
    dh = tl.zeros((ROWS, HEAD), tl.float32)
    dc = tl.zeros((ROWS, HEAD), tl.float32)
    c = tl.load(c_ptr + seq_len * batch_size * HIDDEN + state_offset).to(tl.float32)
    for step in tl.range(seq_len, num_stages=3):
        t = seq_len - 1 - step
        gates = gates_ptr + t * batch_size * 4 * HIDDEN + gate_offset
        i, f = tl.load(gates).to(tl.float32), tl.load(gates + HEAD).to(tl.float32)
        g, o = tl.load(gates + 2 * HEAD).to(tl.float32), tl.load(gates + 3 * HEAD).to(tl.float32)
        previous_c = tl.load(c_ptr + t * batch_size * HIDDEN + state_offset).to(tl.float32)
        dh += tl.load(dh_ptr + t * batch_size * HIDDEN + state_offset)
        tanh_c = _compute_tanh(c)
        dc += dh * o * (1 - tanh_c * tanh_c)
        di = (dc * g * i * (1 - i)).to(dtype)
        df = (dc * previous_c * f * (1 - f)).to(dtype)
        dg = (dc * i * (1 - g * g)).to(dtype)
        do = (dh * tanh_c * o * (1 - o)).to(dtype)
        dx = dx_ptr + t * batch_size * 4 * HIDDEN + gate_offset
        tl.store(dx, di)
        tl.store(dx + HEAD, df)
        tl.store(dx + 2 * HEAD, dg)
        tl.store(dx + 3 * HEAD, do)
        dh = tl.dot(do, w_o, tl.dot(dg, w_g, tl.dot(df, w_f, tl.dot(di, w_i))))
        dc *= f
        c = previous_c


@triton.jit
def _compute_weight_gradient(
    h_ptr,
    dx_ptr,
    dw_ptr,
    token_count,
    HIDDEN: tl.constexpr,
    HEAD: tl.constexpr,
    SPLITS: tl.constexpr,
):
    block, split = tl.program_id(0), tl.program_id(1)  # block = head * 4 + gate
    units, total = tl.arange(0, HEAD), tl.zeros((HEAD, HEAD), tl.float32)
    for start in range(split * 64, token_count, SPLITS * 64):
        tokens = (start + tl.arange(0, 64))[:, None]
        mask = tokens < token_count
        h = tl.load(h_ptr + tokens * HIDDEN + block // 4 * HEAD + units[None, :], mask, 0)
        dx = tl.load(dx_ptr + tokens * 4 * HIDDEN + block * HEAD + units[None, :], mask, 0)
        total = tl.dot(tl.trans(h), dx, total)
    dw_ptr += (split * HIDDEN + block // 4 * HEAD) * 4 * HEAD + block % 4 * HEAD
    tl.store(dw_ptr + units[:, None] * 4 * HEAD + units[None, :], total)


def _get_launch_options(hidden_size, head_size):
    warp_count = 8 if head_size > 64 else 4
    return {"HIDDEN": hidden_size, "HEAD": head_size, "ROWS": BLOCK_ROWS, "num_warps": warp_count}


class MultiHeadRecurrence(torch.autograd.Function):
    """x [T, B, heads * 4 * head_size] is W_xh x + b; w_hh is [heads, head_size, 4 * head_size].

    B must be a multiple of BLOCK_ROWS, and x must have fewer than 2**31 elements. No gradient flows
    into the initial state (truncated BPTT).
    """

    @staticmethod
    def forward(ctx, x, w_hh, h0, c0):
        (seq_len, batch_size, _), (head_count, head_size, _) = x.shape, w_hh.shape
        assert batch_size % BLOCK_ROWS == 0 and x.is_contiguous() and x.numel() < 2**31
        hidden_size, weights, gates = head_count * head_size, w_hh.to(x.dtype), torch.empty_like(x)
        h, c = (x.new_empty(seq_len + 1, batch_size, hidden_size) for _ in range(2))
        h[0], c[0] = h0, c0
        _run_forward[head_count, batch_size // BLOCK_ROWS](
            x,
            weights,
            gates,
            h,
            c,
            seq_len,
            batch_size,
            **_get_launch_options(hidden_size, head_size),
        )
        ctx.save_for_backward(weights, gates, h, c)
        final_c = c[-1].clone()
        ctx.mark_non_differentiable(final_c)
        return h[1:], final_c

    @staticmethod
    def backward(ctx, dh, _):
        weights, gates, h, c = ctx.saved_tensors
        (seq_len, batch_size, hidden_size), (head_count, head_size, _) = dh.shape, weights.shape
        dx = torch.empty_like(gates)
        _run_backward[head_count, batch_size // BLOCK_ROWS](
            dh.contiguous(),
            weights,
            gates,
            c,
            dx,
            seq_len,
            batch_size,
            **_get_launch_options(hidden_size, head_size),
        )
        dw = weights.new_empty((GRADIENT_SPLITS, *weights.shape), dtype=torch.float32)
        _compute_weight_gradient[head_count * 4, GRADIENT_SPLITS](
            h,
            dx,
            dw,
            seq_len * batch_size,
            HIDDEN=hidden_size,
            HEAD=head_size,
            SPLITS=GRADIENT_SPLITS,
        )
        return dx, dw.sum(0), None, None


class MultiHeadLSTM(nn.LSTM):
    """An `nn.LSTM` whose W_hh stays block-diagonal, so its checkpoints are ordinary ones."""

    def __init__(self, input_size, hidden_size, head_size):
        super().__init__(input_size, hidden_size)
        self.head_size = head_size
        head_indices = torch.arange(hidden_size) // head_size
        is_in_block = (head_indices[:, None] == head_indices).repeat(4, 1)
        self.weight_hh_l0.data *= is_in_block * (hidden_size / head_size) ** 0.5

    def forward(self, x, state):
        if not torch.is_grad_enabled():  # validation has any batch size
            return super().forward(x, state)

        def group_by_head(tensor):
            return tensor.unflatten(0, (4, -1, self.head_size)).transpose(0, 1)

        weight = group_by_head(self.weight_ih_l0).flatten(0, 2)
        bias = group_by_head(self.bias_ih_l0 + self.bias_hh_l0).flatten()
        blocks = group_by_head(self.weight_hh_l0).unflatten(-1, (-1, self.head_size))
        w_hh = blocks.diagonal(dim1=0, dim2=3).permute(3, 2, 0, 1).flatten(2).contiguous()
        h, c = MultiHeadRecurrence.apply(F.linear(x, weight, bias), w_hh, state[0][0], state[1][0])
        return h, (h[-1:], c[None])
