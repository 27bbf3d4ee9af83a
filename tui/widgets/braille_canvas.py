"""A raster of Braille patterns, which have 2×4 pixels in each terminal cell."""

import itertools
from collections.abc import Iterator, Sequence

from rich.style import Style

PIXELS_PER_COLUMN = 2
PIXELS_PER_ROW = 4
_BLANK_PATTERN = 0x2800
_ROW_MASK = (1 << PIXELS_PER_ROW) - 1
# By the masks of the left and the right pixels. Unicode has the bottom row in bits 6 and 7.
_PATTERNS = [
    [
        chr(_BLANK_PATTERN | left & 0b111 | (right & 0b111) << 3 | left >> 3 << 6 | right >> 3 << 7)
        for right in range(_ROW_MASK + 1)
    ]
    for left in range(_ROW_MASK + 1)
]

type Cell = tuple[str, Style]
type Point = tuple[float, float]  # x and y in pixels, from the top left corner
type _Pixel = tuple[int, int]


class BrailleCanvas:
    """A cell has one style, so it has the pixels of only the last path through it."""

    def __init__(self, column_count: int, row_count: int) -> None:
        self.pixel_width = column_count * PIXELS_PER_COLUMN
        self.pixel_height = row_count * PIXELS_PER_ROW
        self._even_rows = sum(1 << y for y in range(0, self.pixel_height, 2))
        self.cells: dict[tuple[int, int], Cell] = {}  # the non-blank ones, by column and row

    def find_cell(self, point: Point) -> tuple[int, int] | None:
        """Return the column and row that contain `point`, or None if it is outside."""
        if not self._contains(point):
            return None
        return round(point[0]) // PIXELS_PER_COLUMN, round(point[1]) // PIXELS_PER_ROW

    def draw_path(self, path: Sequence[Point], style: Style, *, is_dotted: bool = False) -> None:
        """Draw the part of a polyline that is inside the canvas. It is finite, and its x ascends."""
        masks = self._rasterize_path(path, is_dotted=is_dotted)
        for column, (left, right) in enumerate(
            itertools.batched(masks, PIXELS_PER_COLUMN, strict=True)
        ):
            remaining = left | right
            while remaining:
                row = (remaining.bit_length() - 1) // PIXELS_PER_ROW
                shift = row * PIXELS_PER_ROW
                char = _PATTERNS[left >> shift & _ROW_MASK][right >> shift & _ROW_MASK]
                self.cells[column, row] = (char, style)
                remaining &= (1 << shift) - 1

    def _rasterize_path(self, path: Sequence[Point], *, is_dotted: bool) -> list[int]:
        """Return a bit mask for each x, in which bit y is a pixel. A vertical run is one operation."""
        masks = [0] * self.pixel_width
        visible_rows = self._even_rows if is_dotted else -1
        for (x, y), (end_x, end_y) in self._iter_pixel_segments(path):
            column_count = end_x - x + 1
            row_count = abs(end_y - y) + 1
            if row_count <= column_count:
                slope = (end_y - y) / (end_x - x or 1)
                for index in range(column_count):
                    if not (is_dotted and (x + index) % 2):
                        masks[x + index] |= 1 << round(y + index * slope)
                continue
            start = 0
            for index in range(column_count):
                stop = (index + 1) * row_count // column_count
                top = y + start if end_y > y else y - stop + 1
                masks[x + index] |= ((1 << stop - start) - 1) << top & visible_rows
                start = stop
        return masks

    def _iter_pixel_segments(self, path: Sequence[Point]) -> Iterator[tuple[_Pixel, _Pixel]]:
        pixels = [(round(x), round(y)) for x, y in path]
        is_inside = [0 <= x < self.pixel_width and 0 <= y < self.pixel_height for x, y in pixels]
        for index in range(len(path) - 1):
            if is_inside[index] and is_inside[index + 1]:
                yield pixels[index], pixels[index + 1]
            elif segment := self._clip_segment(path[index], path[index + 1]):
                start, end = ((round(x), round(y)) for x, y in segment)
                yield start, end

    def _contains(self, point: Point) -> bool:
        return 0 <= round(point[0]) < self.pixel_width and 0 <= round(point[1]) < self.pixel_height

    def _clip_segment(self, start: Point, end: Point) -> tuple[Point, Point] | None:
        """Liang-Barsky clipping, so that drawing time does not depend on the segment's length."""
        x, y = start
        x_delta = end[0] - x
        y_delta = end[1] - y
        first = 0.0
        last = 1.0
        for origin, delta, size in (
            (x, x_delta, self.pixel_width),
            (y, y_delta, self.pixel_height),
        ):
            if delta:
                crossings = (-origin / delta, (size - 1 - origin) / delta)
                first = max(first, min(crossings))
                last = min(last, max(crossings))
        start = (x + first * x_delta, y + first * y_delta)
        end = (x + last * x_delta, y + last * y_delta)
        if first <= last and self._contains(start) and self._contains(end):
            return start, end
        return None
