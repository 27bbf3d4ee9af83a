"""The character tokenizer, and the substitution of out-of-vocabulary characters in prompts."""

__lazy_modules__ = ["opencc_purepy"]

import functools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import opencc_purepy
from numpy.typing import NDArray

from rnn_tui.engine.data.special_tokens import SENTINEL_IDS, SPECIAL_TOKEN_COUNT, UNK_ID
from rnn_tui.engine.translation import _

type IntArray = NDArray[np.integer]

CODE_POINT_COUNT = 0x110000
_FULL_WIDTH_OFFSET = 0xFEE0  # from a printable ASCII character to its full-width form
_PUNCTUATION_VARIANTS = {".": "。", "。": ".", " ": "\u3000"}
_MAX_LISTED_CHARS = 8  # in one warning


def to_code_points(text: str) -> NDArray[np.uint32]:
    return np.array([text]).view(np.uint32)[: len(text)]


@dataclass(frozen=True)
class NormalizedPrompt:
    original: str
    text: str  # with `replacements` applied
    replacements: dict[str, str]  # out-of-vocabulary character -> its variant in the vocabulary
    unknown_chars: list[str]  # out of vocabulary, with no such variant

    @property
    def notes(self) -> list[str]:
        """Warnings for the user."""
        notes = []
        if self.replacements:
            entries = [
                _("{char} as {variant}").format(char=char, variant=variant)
                for char, variant in self.replacements.items()
            ]
            message = _("Read {replacements}, the nearest in this model's vocabulary.")
            notes.append(message.format(replacements=_format_truncated_list(entries)))
        if self.unknown_chars:
            entries = [f"'{char}' (U+{ord(char):04X})" for char in self.unknown_chars]
            message = _("Not in this model's vocabulary: {chars}.")
            notes.append(message.format(chars=_format_truncated_list(entries)))
        return notes


class CharTokenizer:
    """A token is one character or, in the tags format, a label of any length."""

    def __init__(self, tokens: Sequence[str]) -> None:
        # UNK is displayed as the replacement character, SEP as a tab and EOS as a newline.
        self.id_to_token = ("\ufffd", "\t", "\n", *tokens)
        self.token_to_id = {token: i for i, token in enumerate(tokens, SPECIAL_TOKEN_COUNT)}
        self._has_chinese = any(map(_is_chinese, tokens))
        self._code_point_to_id = np.zeros(CODE_POINT_COUNT, np.uint16)
        for token, token_id in (self.token_to_id | SENTINEL_IDS).items():
            if len(token) == 1:
                self._code_point_to_id[ord(token)] = token_id

    def __len__(self) -> int:
        return len(self.id_to_token)

    def encode(self, text: str, label_sentinels: dict[str, str] | None = None) -> IntArray:
        """`label_sentinels` maps each multi-character label to its sentinel character in `text`."""
        code_point_to_id = self._code_point_to_id
        if label_sentinels:
            code_point_to_id = code_point_to_id.copy()
            for label, sentinel in label_sentinels.items():
                code_point_to_id[ord(sentinel)] = self.token_to_id.get(label, UNK_ID)
        return code_point_to_id[to_code_points(text)]

    def decode(self, ids: IntArray) -> str:
        return "".join([self.id_to_token[token_id] for token_id in ids.tolist()])

    def normalize_prompt(self, text: str) -> NormalizedPrompt:
        """Replace each out-of-vocabulary character with a case, width or script variant."""
        replacements = {}
        unknown_chars = []
        for char in dict.fromkeys(text):
            if char in self.token_to_id:
                continue
            variants = _iter_variants(char, convert_script=self._has_chinese)
            if variant := next(filter(self.token_to_id.__contains__, variants), None):
                replacements[char] = variant
            else:
                unknown_chars.append(char)
        normalized = text.translate(str.maketrans(replacements))
        return NormalizedPrompt(text, normalized, replacements, unknown_chars)


def _iter_variants(char: str, *, convert_script: bool) -> Iterator[str]:
    """Yield the variants of `char` in order of preference."""
    half_width = unicodedata.normalize("NFKC", char)
    for variant in (char, half_width, char.swapcase(), half_width.swapcase()):
        if len(variant) == 1:
            yield variant
            if "!" <= variant <= "~":
                yield chr(ord(variant) + _FULL_WIDTH_OFFSET)
    yield _PUNCTUATION_VARIANTS.get(half_width, char)
    if convert_script and _is_chinese(char):  # last, because the converters are slow to load
        traditional = load_script_converter("s2t").convert(char)
        yield traditional
        for conversion in ("t2s", "t2tw", "tw2s", "tw2t", "t2hk"):
            yield load_script_converter(conversion).convert(traditional)


def _is_chinese(token: str) -> bool:
    return unicodedata.name(token[0], "").startswith("CJK")


@functools.cache
def load_script_converter(conversion: str) -> "opencc_purepy.OpenCC":
    return opencc_purepy.OpenCC(conversion)


def _format_truncated_list(entries: list[str]) -> str:
    text = ", ".join(entries[:_MAX_LISTED_CHARS])
    if len(entries) > _MAX_LISTED_CHARS:
        message = _("{names} and {count:,} more")
        return message.format(names=text, count=len(entries) - _MAX_LISTED_CHARS)
    return text
