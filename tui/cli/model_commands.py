"""The commands that use a trained model."""

import itertools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option, Typer

from rnn_tui.engine import limits
from rnn_tui.engine.data_settings import READ_SETTING_SPECS
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.inference.constraints import CONSTRAINT_SPECS, Constraints
from rnn_tui.engine.inference.options import (
    COUNT_SPEC,
    DEFAULT_PREDICT_LENGTH,
    LENGTH_SPEC,
    SAMPLING_SPECS,
    Sampling,
    generate_seed,
)
from rnn_tui.engine.setting_spec import AUTO, parse_settings
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _
from rnn_tui.tui.cli.output import print_json, print_stderr, print_stdout
from rnn_tui.tui.cli.parameters import (
    CorporaArgument,
    JsonOption,
    ModelArgument,
    add_setting_options,
    check_exclusive_flags,
)
from rnn_tui.tui.formatting import format_loss
lazy from rnn_tui.engine.data.corpus_input import STDIN
lazy from rnn_tui.engine.data.readers import split_lines
lazy from rnn_tui.engine.data.sources import open_source, read_text
lazy from rnn_tui.engine.inference.chinese import to_simplified
lazy from rnn_tui.engine.inference.completions import Completion
lazy from rnn_tui.engine.inference.model import Model
lazy from rnn_tui.engine.inference.output_vocabulary import Step
lazy from rnn_tui.engine.runs.model_loader import load

commands = Typer()

add_encoding_option = add_setting_options({"encoding": RUN_SETTING_SPECS["encoding"]})
DeviceOption = Annotated[
    str,
    Option(
        metavar=RUN_SETTING_SPECS["device"].metavar,
        help="auto uses a GPU for a job that is large enough to repay its start-up.",
    ),
]
_STREAM_CHUNK_LENGTH = 16  # characters per write


@commands.command()
@add_setting_options(SAMPLING_SPECS | CONSTRAINT_SPECS)
def sample(
    model: ModelArgument,
    *,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="Text to continue.")] = None,
    prompt_file: Annotated[str | None, Option(metavar="FILE", help="Read it from a file.")] = None,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The items' label; by default a random one each.")
    ] = None,
    length: Annotated[int | None, Option(help=LENGTH_SPEC.help)] = None,
    count: Annotated[int | None, Option(help=COUNT_SPEC.help)] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same text.")] = None,
    novel: Annotated[
        bool, Option("--novel", help="Only distinct items that are not in the corpus.")
    ] = False,
    simplified: Annotated[
        bool, Option("--simplified", help="Print Chinese in simplified characters.")
    ] = False,
    json: Annotated[
        bool, Option("--json", help="One line per character, with its probabilities.")
    ] = False,
    device: DeviceOption = AUTO,
    **setting_values: Any,
) -> None:
    """Generate text."""
    check_exclusive_flags(prompt=prompt is not None, prompt_file=prompt_file is not None)
    if json and (novel or simplified):
        flag = "--novel" if novel else "--simplified"
        message = _("--json streams each character, so it cannot be combined with {flag}.")
        raise UserError(message.format(flag=flag))
    constraint_values = {name: setting_values.pop(name, None) for name in CONSTRAINT_SPECS}
    constraints = parse_settings(Constraints, **constraint_values)
    options = asdict(parse_settings(Sampling, **setting_values)) | asdict(constraints)
    options["seed"] = generate_seed() if seed is None else seed
    options["label"] = label
    loaded_model = _load_model(model, device)
    handler = loaded_model.format_handler
    if prompt_file is not None:
        prompt = read_text(prompt_file, limits.MAX_PROMPT_CHARS)
    prompt = prompt or ""
    normalized_prompt = loaded_model.fit(prompt)
    if count is None:
        count = 1 if json else handler.default_sample_count
    COUNT_SPEC.validate(count)
    max_length = loaded_model.resolve_length(length)
    # Constraints never truncate, and they raise the default length if they need more.
    options["length"] = max_length if constraints.is_empty else length
    for note in normalized_prompt.notes:
        print_stderr(note)

    generate = partial(loaded_model.generate, prompt, **options)
    truncated_count = 0
    if json:
        can_truncate = handler.generates_eos and constraints.is_empty
        truncated_count = _print_json_steps(generate, count, max_length if can_truncate else None)
    elif handler.is_continuous and count == 1 and not novel:
        chars = (step.char for step in generate(alternatives=0))
        if simplified:  # the conversion needs whole phrases
            _stream_text(to_simplified(normalized_prompt.original + "".join(chars)), ())
        else:
            _stream_text(normalized_prompt.original, chars)
    else:
        samples = loaded_model.sample(prompt, count=count, novel=novel, **options)
        convert = to_simplified if simplified else str
        truncated_count = _print_samples(loaded_model, samples, count, convert)
    _report_truncation(truncated_count, count, max_length)


@commands.command()
@add_setting_options(READ_SETTING_SPECS)
def score(
    model: ModelArgument,
    corpus: CorporaArgument,
    *,
    label: Annotated[
        str | None, Option(metavar="NAME", help="The label of every item, for a labeled model.")
    ] = None,
    json: JsonOption = False,
    device: DeviceOption = AUTO,
    **read_options: Any,
) -> None:
    """Measure a model's loss on a text."""
    result = _load_model(model, device).score_file(corpus, label=label, **read_options)
    if json:
        print_json(asdict(result))
        return
    message = _("{nats} nats ({bits} bits) per character, over {count:,} characters")
    if result.unknown:
        message = _(
            "{nats} nats ({bits} bits) per character, over {count:,} characters, "
            "excluding {unknown_count:,} out of vocabulary"
        )
    nats = format_loss(result.loss, 4)
    bits = format_loss(result.bits, 4)
    print_stdout(
        message.format(nats=nats, bits=bits, count=result.chars, unknown_count=result.unknown)
    )


@commands.command()
@add_encoding_option
def predict(
    model: ModelArgument,
    file: Annotated[
        str, Argument(metavar="FILE", help="One input per line, or - for stdin.")
    ] = "-",
    *,
    length: Annotated[
        int | None,
        Option(
            help=f"Maximum characters per prediction: {DEFAULT_PREDICT_LENGTH}, or more if "
            "training targets were long."
        ),
    ] = None,
    device: DeviceOption = AUTO,
    **read_options: Any,
) -> None:
    """Predict the target of each line of a file, with a model of pairs or tags."""
    loaded_model = _load_model(model, device)
    loaded_model.check_can_predict()  # before waiting for input
    max_length = loaded_model.resolve_length(length, DEFAULT_PREDICT_LENGTH)
    if file == STDIN and sys.stdin is not None and sys.stdin.isatty():
        print_stderr(_("Type one input per line, then Ctrl-D."))
    input_chars: set[str] = set()
    prediction_count = 0
    truncated_count = 0
    with open_source(file, **read_options) as source:
        for file_name, chunks in source.iter_files():
            for lines in split_lines(chunks, file_name):
                input_chars.update(*map(str.strip, lines))
                for prediction in loaded_model.predict(lines, length=max_length):
                    print_stdout(prediction.replace("\n", "\\n"))
                    prediction_count += 1
                    if prediction.truncated:
                        truncated_count += 1
    _report_truncation(truncated_count, prediction_count, max_length)
    for note in loaded_model.tokenizer.normalize_prompt("".join(sorted(input_chars))).notes:
        print_stderr(note)


def _load_model(name: str, device: str) -> Model:
    """Also print warnings, such as a fallback to the CPU, without a source location."""
    warnings.showwarning = lambda message, *_arguments, **_keywords: print_stderr(str(message))
    return load(name, device=device)


def _print_json_steps(
    generate: Callable[..., Iterator[Step]], count: int, truncation_length: int | None
) -> int:
    """Return the number of samples that are longer than `truncation_length`, if there is one."""
    truncated_count = 0
    for sample_index in range(count):
        if truncation_length is None:
            steps = generate(sample_index=sample_index)
        else:  # the steps after the limit are not printed: they show whether the item had ended
            steps = generate(sample_index=sample_index, length=truncation_length + 2)
        for step in itertools.islice(steps, truncation_length):
            print_json(step._asdict())
        if len(list(steps)) > 1:  # more than its EOS
            truncated_count += 1
    return truncated_count


def _stream_text(prompt: str, chars: Iterable[str]) -> None:
    print_stdout(prompt, end="")
    for chunk in itertools.batched(chars, _STREAM_CHUNK_LENGTH, strict=False):
        print_stdout("".join(chunk), end="")
    if sys.stdout.isatty():  # a pipe gets exactly the text
        print_stdout()


def _print_samples(
    model: Model, samples: Iterable[Completion], requested_count: int, convert: Callable[[str], str]
) -> int:
    """Return the number of truncated samples."""
    printed_count = 0
    truncated_count = 0
    handler = model.format_handler
    # The targets of pairs can have several lines too.
    is_multiline = (
        handler.is_continuous
        or handler.has_multiline_items
        or (handler.is_seq2seq and "\n" in model.tokenizer.token_to_id)
    )
    for text in samples:
        if printed_count and is_multiline:
            print_stdout()
        print_stdout(convert(text))
        printed_count += 1
        if text.truncated:
            truncated_count += 1
    if printed_count < requested_count:
        message = _(
            "Found only {count} novel items of {total}. A higher --temperature or --length finds more."
        )
        print_stderr(message.format(count=printed_count, total=requested_count))
    return truncated_count


def _report_truncation(truncated_count: int, output_count: int, length: int) -> None:
    if truncated_count:
        message = _(
            "Truncated {count:,} of {total:,} outputs at --length {length}. Pass a larger --length."
        )
        print_stderr(message.format(count=truncated_count, total=output_count, length=length))
