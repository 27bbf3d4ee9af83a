"""Deterministically generates the bundled table for each of the five task types, in `texts/`.

Usage: python -m rnn_tui.corpora.generate_examples PATH/TO/sklearn/datasets/data/digits.csv.gz
"""

import csv
import gzip
import lzma
import random
import re
import string
import sys
from collections.abc import Iterator
from datetime import date, timedelta

from rnn_tui.corpora import BUNDLED_CORPORA

type Rows = Iterator[tuple[str, str]]

POEM_FORMS = {24: "五言絕句", 32: "七言絕句", 48: "五言律詩", 64: "七言律詩"}  # by length
ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
CLAUSE_WORD_COUNTS = range(3, 11)


def _read_bundled_text(name: str) -> str:
    return lzma.decompress(BUNDLED_CORPORA[name].path.read_bytes()).decode()


def generate_char_class_rows() -> Rows:
    classes = {
        "vowel": "aeiouAEIOU",
        "consonant": re.sub("(?i)[aeiou]", "", string.ascii_letters),
        "digit": string.digits,
        "mark": ".,;:!?()-",
    }
    return ((char, name) for name, chars in classes.items() for char in chars)


def generate_poem_form_rows(rng: random.Random) -> Rows:
    poems = _read_bundled_text("tang-poems").split()
    for length, form in POEM_FORMS.items():
        for poem in rng.sample([poem for poem in poems if len(poem) == length], 2000):
            yield form, poem


def generate_digit_rows(path: str) -> Rows:
    with gzip.open(path, "rt") as file:
        for *pixels, label in csv.reader(file):
            yield "".join("0123456789abcdefg"[int(pixel)] for pixel in pixels), label


def generate_date_rows(rng: random.Random) -> Rows:
    for _ in range(20_000):
        day = date(1900, 1, 1) + timedelta(rng.randrange(150 * 365))
        suffix = ORDINAL_SUFFIXES.get(day.day, "th")
        number = rng.choice([f"{day.day}", f"{day.day}{suffix}"])
        month = day.strftime(rng.choice(["%B", "%b"]))
        weekday = day.strftime(rng.choice(["", "", "%A, ", "%a "]))
        english = rng.choice(
            [
                f"{weekday}{month} {number}, {day.year}",
                f"{weekday}{month} {number} {day.year}",
                f"{weekday}{number} {month} {day.year}",
                f"the {day.day}{suffix} of {month}, {day.year}",
                f"{day.day:02}-{month}-{day.year}",
                day.isoformat(),
            ]
        )
        yield (
            rng.choice([english, english, english.lower()]),
            f"{day.year}年{day.month}月{day.day}日",
        )


def generate_word_start_rows(rng: random.Random) -> Rows:
    clauses = [
        re.findall("[a-z]+", part)
        for part in re.split("[.,;:]", _read_bundled_text("speeches").lower())
    ]
    for words in rng.sample(
        [words for words in clauses if len(words) in CLAUSE_WORD_COUNTS], 10_000
    ):
        yield "".join(words), "".join("^".ljust(len(word), "-") for word in words)


def main(digits_csv: str) -> None:
    examples = {
        "char-classes": generate_char_class_rows(),
        "poem-forms": generate_poem_form_rows(random.Random(0)),
        "digits": generate_digit_rows(digits_csv),
        "dates": generate_date_rows(random.Random(0)),
        "word-starts": generate_word_start_rows(random.Random(0)),
    }
    for name, rows in examples.items():
        table = "".join(f"{row_input}\t{target}\n" for row_input, target in rows)
        BUNDLED_CORPORA[name].path.write_bytes(lzma.compress(table.encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])
