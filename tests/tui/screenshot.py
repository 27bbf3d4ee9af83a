"""Render the app to a PNG: python -m tests.tui.screenshot out.png --size 160x45 f2 "wait:r = "

The app uses the runs in RNN_TUI_HOME. In a test, call `save_screenshot(driver.app, path)`.
Fonts come from fontconfig: DejaVu Sans Mono, and any installed font for the characters it lacks.
"""

import argparse
import asyncio
import functools
import subprocess

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.color import blend_rgb

from tests.tui.app_driver import run_app

FONT_SIZE = 15
CELL_WIDTH = 9
CELL_HEIGHT = 18
BASELINE_OFFSET = 14
BRAILLE_START = 0x2800
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]  # by bit index
# Fonts leave gaps between block elements. Each is (left, top, right, bottom), in eighths of a cell.
BLOCK_RECTANGLES = {
    **{char: (0, 7 - index, 8, 8) for index, char in enumerate("▁▂▃▄▅▆▇█")},
    **{char: (0, 0, index + 1, 8) for index, char in enumerate("▏▎▍▌▋▊▉")},
    "▀": (0, 0, 8, 4),
    "▐": (4, 0, 8, 8),
}


@functools.cache
def load_font(char, is_bold, is_italic):
    pattern = "DejaVu Sans Mono" + (":bold" if is_bold else "") + (":oblique" if is_italic else "")
    if not char.isascii():
        pattern += f":charset={ord(char):x}"
    if cell_len(char) > 1:
        pattern += ":lang=zh-cn"  # a CJK collection also has Japanese and Korean glyph forms
    return load_matching_font(pattern)


@functools.cache
def load_matching_font(pattern):
    output = subprocess.check_output(["fc-match", "--format=%{index} %{file}", pattern], text=True)
    index, _, path = output.partition(" ")
    return ImageFont.truetype(path, FONT_SIZE, int(index))


def get_colors(style):
    foreground = style.color.get_truecolor() if style.color else (128, 128, 128)
    background = style.bgcolor.get_truecolor(foreground=False) if style.bgcolor else (0, 0, 0)
    if style.dim:
        foreground = blend_rgb(foreground, background)
    if style.reverse:
        return tuple(background), tuple(foreground)
    return tuple(foreground), tuple(background)


def draw_char(draw, char, x, y, style, color):
    if char in BLOCK_RECTANGLES:
        left, top, right, bottom = (eighths / 8 for eighths in BLOCK_RECTANGLES[char])
        top_left = (x + left * CELL_WIDTH, y + top * CELL_HEIGHT)
        draw.rectangle(
            [top_left, (x + right * CELL_WIDTH - 1, y + bottom * CELL_HEIGHT - 1)], color
        )
    elif 0 <= (dot_bits := ord(char) - BRAILLE_START) < 2 ** len(BRAILLE_DOTS):
        for bit_index, (column, row) in enumerate(BRAILLE_DOTS):
            if dot_bits >> bit_index & 1:
                center = (x + (column + 0.5) * CELL_WIDTH / 2, y + (row + 0.5) * CELL_HEIGHT / 4)
                draw.circle(center, 1.2, color)
    elif char != " ":
        font = load_font(char, bool(style.bold), bool(style.italic))
        center_x = x + cell_len(char) * CELL_WIDTH / 2
        draw.text((center_x, y + BASELINE_OFFSET), char, color, font, anchor="ms")


def save_screenshot(app, path):
    image = Image.new("RGB", (app.size.width * CELL_WIDTH, app.size.height * CELL_HEIGHT))
    draw = ImageDraw.Draw(image)
    with app._context():
        strips = app.screen._compositor.render_strips()
    for row, strip in enumerate(strips):
        x = 0
        y = row * CELL_HEIGHT
        for text, style, _ in strip:
            foreground, background = get_colors(style)
            right = x + cell_len(text) * CELL_WIDTH
            draw.rectangle([x, y, right, y + CELL_HEIGHT - 1], background)
            if style.underline:
                draw.line([x, y + CELL_HEIGHT - 2, right, y + CELL_HEIGHT - 2], foreground)
            for char in text:
                draw_char(draw, char, x, y, style, foreground)
                x += cell_len(char) * CELL_WIDTH
    image.save(path)


async def run_steps(options):
    size = tuple(map(int, options.size.split("x")))
    async with run_app(options.run, size, corpus=options.corpus) as driver:
        driver.app.theme = "rnn-light" if options.light else "rnn-dark"
        for step in ["sleep:1", *options.steps, "sleep:0.5", f"save:{options.output}"]:
            match step.partition(":"):
                case ("wait", ":", text):
                    await driver.wait_for_text(text)
                case ("sleep", ":", seconds):
                    await asyncio.sleep(float(seconds))
                case ("type", ":", text):
                    await driver.press(*text)
                case ("size", ":", new_size):
                    await driver.pilot.resize_terminal(*map(int, new_size.split("x")))
                case ("save", ":", path):
                    await driver.pilot.pause()
                    save_screenshot(driver.app, path)
                case _:
                    await driver.press(step)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument(
        "steps", nargs="*", help="KEY, type:TEXT, wait:TEXT, sleep:SECONDS, size:WxH or save:FILE"
    )
    parser.add_argument("--size", default="80x24")
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--run", help="the selected run")
    parser.add_argument("--corpus", help="the selected corpus")
    asyncio.run(run_steps(parser.parse_intermixed_args()))


if __name__ == "__main__":
    main()
