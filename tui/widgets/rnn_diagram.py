"""The tutorial's diagram: a column per time step, the weights, and the equations with values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from rich.cells import cell_len
from rich.style import Style

from rnn_tui.engine.translation import pgettext
from rnn_tui.tui.escaping import render_visible_token
from rnn_tui.tui.themes import Palette
from rnn_tui.tui.widgets.row_widget import StyledRow, get_row_width, pad_or_truncate
lazy from rnn_tui.engine.training.tutorial import ForwardTrace

# A dataclass evaluates its annotations, which would import torch on the UI thread. An alias is lazy.
type _Trace = ForwardTrace

_LABEL_WIDTH = 7
_MIN_COLUMN_WIDTH = 12
_BAR_WIDTH = 8
_CHAR_BOX_WIDTH = 5
_WEIGHT_WIDTH = 5
_MIDDLE_UNIT_INDEX = 1  # its row has the layer's label and the recurrent arrows
_MIN_CHANGE = 1e-6
_SELECTED_STYLE = Style(bold=True, reverse=True)
_LAYER_SUBSCRIPTS = "₁₂"


@dataclass(frozen=True, kw_only=True)
class _Layout:
    """The parts of the diagram that are drawn."""

    time_steps: range
    output_indices: tuple[int, ...]  # into the vocabulary
    matrix_count: int = 3  # of W_hy, W_hh and W_xh, in that order
    has_arrow_rows: bool = True
    has_probability_bars: bool = False


@dataclass(frozen=True, kw_only=True)
class RnnDiagram:
    word: str
    vocabulary: list[str]
    trace: _Trace
    previous_trace: _Trace  # before the last gradient step
    selected_time_step: int
    selected_layer: int  # whose weights are shown
    palette: Palette

    @property
    def _layer_count(self) -> int:
        return len(self.trace.h)

    @property
    def _time_step_count(self) -> int:
        return len(self.word) - 1  # the last character is only a target

    def render_rows(self, width: int, height: int) -> list[StyledRow]:
        """Return the most complete layout that fits or, if none does, the smallest."""
        equation_rows = self._render_equations(width)
        max_height = height - len(equation_rows)
        for layout in self._iter_layouts(width):
            rows = self._render_network_and_weights(layout)
            if len(rows) <= max_height and max(map(get_row_width, rows)) <= width:
                break
        separator: list[StyledRow] = [[]] if len(rows) < max_height else []
        return [*rows, *separator, *equation_rows]

    def _iter_layouts(self, width: int) -> Iterator[_Layout]:
        """Yield the layouts from the most to the least complete."""
        layout = _Layout(
            time_steps=range(self._time_step_count),
            output_indices=tuple(range(len(self.vocabulary))),
        )
        yield replace(layout, has_probability_bars=True)
        for matrix_count in (3, 2, 0):
            yield replace(layout, matrix_count=matrix_count)
            yield replace(layout, matrix_count=matrix_count, has_arrow_rows=False)
        # Only the page of time steps that has the selected one, and fewer and fewer outputs.
        page_length = max(1, (width - _LABEL_WIDTH) // self._get_column_width(layout))
        start = self.selected_time_step // page_length * page_length
        start = max(0, min(start, self._time_step_count - page_length))
        time_steps = layout.time_steps[start : start + page_length]
        layout = replace(layout, time_steps=time_steps, matrix_count=0)
        yield layout
        nearest_steps = sorted(time_steps, key=lambda t: abs(t - self.selected_time_step))
        targets = [self.vocabulary.index(self.word[t + 1]) for t in nearest_steps]
        ranked_indices = list(dict.fromkeys([*targets, *layout.output_indices]))
        for count in range(len(ranked_indices), 0, -1):
            output_indices = tuple(sorted(ranked_indices[:count]))
            yield replace(layout, output_indices=output_indices, has_arrow_rows=False)

    def _get_column_width(self, layout: _Layout) -> int:
        width = max(_MIN_COLUMN_WIDTH, len(self.vocabulary) + 1)  # fits the one-hot input
        return width + _BAR_WIDTH + 1 if layout.has_probability_bars else width

    def _render_network_and_weights(self, layout: _Layout) -> list[StyledRow]:
        network_rows = self._render_network(layout)
        network_width = max(map(get_row_width, network_rows))
        rows: list[StyledRow] = []
        for left, right in zip_longest(network_rows, self._render_weights(layout), fillvalue=()):
            gap = " " * (network_width - get_row_width(left))
            rows.append([*left, (gap, self.palette.plain), *right])
        return rows

    def _render_network(self, layout: _Layout) -> list[StyledRow]:
        rows = [self._render_chars(layout, pgettext("diagram", "target"), self.word[1:])]
        rows += [self._render_outputs(layout, index) for index in layout.output_indices]
        matrix_name = "W_hy"
        for layer in reversed(range(self._layer_count)):
            rows += self._render_arrows(layout, matrix_name)
            rows += [
                self._render_unit(layout, layer, unit) for unit in range(self.trace.h.shape[2])
            ]
            matrix_name = f"W_xh{self._get_subscript(layer)}"
        rows += self._render_arrows(layout, matrix_name)
        separator = " " if 2 * len(self.vocabulary) < self._get_column_width(layout) else ""
        one_hot_cells = [
            (" " + separator.join(f"{value:.0f}" for value in self.trace.x[t]), self.palette.accent)
            for t in layout.time_steps
        ]
        rows.append(self._render_cells(layout, "x", one_hot_cells))
        return [*rows, self._render_chars(layout, pgettext("diagram", "input"), self.word)]

    def _get_subscript(self, layer: int) -> str:
        return _LAYER_SUBSCRIPTS[layer] if self._layer_count > 1 else ""

    def _render_cells(
        self, layout: _Layout, label: str, cells: Iterable[tuple[str, Style]]
    ) -> StyledRow:
        column_width = self._get_column_width(layout)
        return [
            (pad_or_truncate(label, _LABEL_WIDTH), self.palette.muted),
            *((pad_or_truncate(text, column_width), style) for text, style in cells),
        ]

    def _render_chars(self, layout: _Layout, label: str, chars: str) -> StyledRow:
        """`‹` and `›` mark a side that has more time steps."""
        muted = self.palette.muted
        gap = " " * (self._get_column_width(layout) - _CHAR_BOX_WIDTH)
        row = [(pad_or_truncate(label, _LABEL_WIDTH), muted)]
        for t in layout.time_steps:
            if t == layout.time_steps.start:
                row.append(("‹ " if t else "  ", muted))
            else:
                row.append((gap, muted))
            text = pad_or_truncate(f"  {render_visible_token(chars[t])}", _CHAR_BOX_WIDTH)
            is_selected = t == self.selected_time_step
            row.append((text, _SELECTED_STYLE if is_selected else self.palette.plain))
        if layout.time_steps.stop < self._time_step_count:
            row.append((" ›", muted))
        return row

    def _render_outputs(self, layout: _Layout, char_index: int) -> StyledRow:
        char = self.vocabulary[char_index]
        cells = []
        for t in layout.time_steps:
            probability = self.trace.p[t, char_index]
            trend = _render_trend(probability, self.previous_trace.p[t, char_index])
            is_target = self.word[t + 1] == char
            text = f"{self.trace.y[t, char_index]:+.1f}{probability:5.0%}{trend}"
            text += "✓" if is_target else " "
            if layout.has_probability_bars:
                text += "■" * round(probability * _BAR_WIDTH)
            style = self.palette.success + Style(bold=True) if is_target else self.palette.error
            cells.append((text, style))
        return self._render_cells(layout, f"y {render_visible_token(char)}", cells)

    def _render_arrows(self, layout: _Layout, matrix_name: str) -> list[StyledRow]:
        if not layout.has_arrow_rows:
            return []
        names = [matrix_name if t == self.selected_time_step else "" for t in layout.time_steps]
        cells = [(f"    ↑ {name}", self.palette.muted) for name in names]
        return [self._render_cells(layout, "", cells)]

    def _render_unit(self, layout: _Layout, layer: int, unit: int) -> StyledRow:
        has_arrows = unit == _MIDDLE_UNIT_INDEX and self.trace.W_hh[layer].any()
        arrow = " ─────────→" if layout.has_probability_bars else "  →"
        # Without arrow rows, only their colors separate two layers.
        style = self.palette.warning if layer else self.palette.primary
        cells = []
        for t in layout.time_steps:
            value = self.trace.h[layer, t, unit]
            text = f"  {value:+.2f}{_render_trend(value, self.previous_trace.h[layer, t, unit])}"
            if has_arrows and t < self._time_step_count - 1:
                text += arrow
            cells.append((text, style))
        label = ""
        if unit == _MIDDLE_UNIT_INDEX and self._layer_count > 1:
            label = f"h{self._get_subscript(layer)}"
        elif unit == _MIDDLE_UNIT_INDEX:
            label = pgettext("diagram", "hidden")
        return self._render_cells(layout, label, cells)

    def _render_weights(self, layout: _Layout) -> list[StyledRow]:
        layer = self.selected_layer
        suffix = f"{self._get_subscript(layer)} ↑↓" if self._layer_count > 1 else ""
        matrices = (
            ("W_hy", self.trace.W_hy, self.previous_trace.W_hy),
            (f"W_hh{suffix}", self.trace.W_hh[layer], self.previous_trace.W_hh[layer]),
            (f"W_xh{suffix}", self.trace.W_xh[layer], self.previous_trace.W_xh[layer]),
        )
        rows: list[StyledRow] = []
        for name, matrix, previous_matrix in matrices[: layout.matrix_count]:
            rows.append([(name, self.palette.muted)])
            for weights, previous_weights in zip(matrix, previous_matrix, strict=True):
                cells = (
                    f"{weight:+.2f}"[:_WEIGHT_WIDTH] + _render_trend(weight, previous)
                    for weight, previous in zip(weights, previous_weights, strict=True)
                )
                rows.append([("".join(cells), self.palette.plain)])
        return rows

    def _render_equations(self, width: int) -> list[StyledRow]:
        """Each layer's input is the previous layer's output, and the last one's gives `y`."""
        t = self.selected_time_step
        plain = self.palette.plain
        definitions = []
        rows: list[StyledRow] = []
        input_name = "x"
        for layer in range(self._layer_count):
            subscript = self._get_subscript(layer)
            name = f"h{subscript}"
            definitions.append(
                f"{name} = tanh(W_hh{subscript} {name} + W_xh{subscript} {input_name})"
            )
            terms = " + ".join(map(_format_vector, self.trace.get_projections(layer, t)))
            style = self.palette.warning if layer else self.palette.primary
            hidden_state = _format_vector(self.trace.h[layer, t])
            rows.append([(f"{name} = tanh({terms}) = ", plain), (hidden_state, style)])
            input_name = name
        definitions.append(f"y = W_hy {input_name}")
        logits = f"y = {_format_vector(self.trace.y[t])}"
        percentages = " ".join(f"{probability:4.0%}" for probability in self.trace.p[t])
        softmax = f"softmax(y) = [{percentages}]"
        lines = [f"{logits}   {softmax}"]
        if cell_len(lines[0]) > width:
            lines = [logits, softmax]
        return [
            [("    ".join(definitions), self.palette.muted)],
            *rows,
            *([(line, plain)] for line in lines),
        ]


def _render_trend(current: float, previous: float) -> str:
    if current > previous + _MIN_CHANGE:
        return "▲"
    return "▼" if current < previous - _MIN_CHANGE else " "


def _format_vector(values: Iterable[float]) -> str:
    """Each value has five characters, so that the layout does not change during training."""
    return "[" + " ".join(f"{value:+.2f}"[:_WEIGHT_WIDTH] for value in values) + "]"
