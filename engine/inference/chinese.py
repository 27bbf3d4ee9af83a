"""Constraints for classical Chinese verse, and the conversion of output to simplified characters."""

__lazy_modules__ = ["regex", "rnn_tui.engine.data.tokenizer", "rnn_tui.engine.inference.base_model"]


import regex

from rnn_tui.engine.data.tokenizer import load_script_converter
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.base_model import BaseModel
from rnn_tui.engine.inference.constraints import TEMPLATE_WILDCARD, Constraints
from rnn_tui.engine.setting_spec import validate_number
from rnn_tui.engine.translation import _

_QUATRAIN_LINE_COUNT = 4
_MAX_LINE_LENGTH = 20
_MAX_INITIAL_COUNT = 64
_LINE_ENDINGS = "，。"  # of a couplet's first and second line
_HAN_CLASS = r"\p{Han}"


def can_write_verse(model: "BaseModel") -> bool:
    """Return whether the model generates Han characters and the punctuation of a couplet."""
    if model.format_handler.has_label_targets or not _list_han_chars(model):
        return False
    endings = model.tokenizer.normalize_prompt(_LINE_ENDINGS).text
    return all(ending in model.output_vocabulary.tokens for ending in endings)


def build_verse_constraints(
    model: "BaseModel", line_length: int, initials: str = ""
) -> Constraints:
    """Return the form of a quatrain: 五绝 for a `line_length` of 5, and 七绝 for 7.

    With `initials` it is an acrostic (藏头), with as many couplets as they need. Each is replaced
    by its variant in the vocabulary, and whitespace and punctuation between them are ignored.
    """
    validate_number("line_length", line_length, 2, _MAX_LINE_LENGTH, integer=True)
    if not can_write_verse(model):
        message = _("{name} cannot write Chinese verse: it lacks Han characters, ， or 。.")
        raise UserError(message.format(name=model.name))
    heads = _normalize_initials(model, initials)
    line_count = max(_QUATRAIN_LINE_COUNT, len(heads) + len(heads) % 2)
    endings = model.tokenizer.normalize_prompt(_LINE_ENDINGS).text
    lines = [
        heads[index : index + 1].ljust(line_length, TEMPLATE_WILDCARD) + endings[index % 2]
        for index in range(line_count)
    ]
    if "\n" not in model.tokenizer.token_to_id:
        return Constraints(template="".join(lines))
    # The corpus may break a poem after each line, after each couplet, or not at all.
    patterns = [
        regex.sub(
            f"{TEMPLATE_WILDCARD}+",
            lambda run: f"{_HAN_CLASS}{{{len(run[0])}}}",
            regex.escape(line),
        )
        for line in lines
    ]
    return Constraints(match=r"\n?".join(patterns))


def to_simplified(text: str) -> str:
    """Convert by phrase, so that 乾燥 becomes 干燥 and 乾坤 stays. The length is unchanged."""
    return regex.sub(f"{_HAN_CLASS}+", lambda run: _simplify_han_run(run[0]), text)


def _simplify_han_run(text: str) -> str:
    converted: str = load_script_converter("t2s").convert(text)
    if len(converted) == len(text):
        return converted
    return text if len(text) == 1 else "".join(map(_simplify_han_run, text))


def _normalize_initials(model: "BaseModel", initials: str) -> str:
    normalized = model.tokenizer.normalize_prompt(regex.sub(r"[\s\p{P}]", "", initials))
    if len(normalized.text) > _MAX_INITIAL_COUNT:
        message = _("An acrostic has at most {limit} initials, not {count:,}.")
        raise UserError(message.format(limit=_MAX_INITIAL_COUNT, count=len(normalized.text)))
    if normalized.unknown_chars:
        message = _("These initials are not in this model's vocabulary: {chars}.")
        raise UserError(message.format(chars=" ".join(normalized.unknown_chars)))
    return normalized.text


def _list_han_chars(model: "BaseModel") -> list[str]:
    return regex.findall(_HAN_CLASS, "".join(model.output_vocabulary.tokens))
