"""Constrained samples against an independent statement of what each constraint means."""

import itertools
import math
import random
import re
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest

from rnn_tui.engine import Model, Sampling, UserError, load
from rnn_tui.engine.inference import pattern
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.generation import prefill
from tests.engine.inference.model_helpers import (
    generate_text,
    make_bigram_checkpoint,
    make_checkpoint,
)
from tests.helpers import generate_names

ALPHABET = "ab."
MAX_LENGTH = 5
ALL_CONTINUATIONS = [
    "".join(chars)
    for length in range(MAX_LENGTH + 1)
    for chars in itertools.product(ALPHABET, repeat=length)
]


def make_model(data_format, tokens=ALPHABET):
    return Model(make_checkpoint(data_format, tokens, hidden_size=4), "tiny")


def generate_pattern(rng, depth=0):
    kind = rng.randrange(3 if depth == 0 else 5) if depth < 3 else 4
    if kind == 0:
        return "".join(generate_pattern(rng, depth + 1) for _ in range(rng.randint(2, 3)))
    if kind == 1:
        return f"(?:{generate_pattern(rng, depth + 1)}|{generate_pattern(rng, depth + 1)})"
    if kind == 2:
        quantifier = rng.choice(["*", "+", "?", "*?", "{2}", "{0,2}", "{2,}"])
        return f"(?:{generate_pattern(rng, depth + 1)}){quantifier}"
    return rng.choice(["a", "b", r"\.", ".", ".*", "[^a]", "[a-b]", r"\w", r"\W", "(?i:A)", "z"])


def generate_constraints(rng):
    lookahead = rng.choice(["", "", "", "^", "(?=.*b)", "(?!.*aa)"])
    min_length = rng.randint(0, 4)
    values = {
        "match": lookahead + generate_pattern(rng),
        "template": "".join(rng.choices("___a.", k=rng.randint(1, 4))),
        "stop": tuple(rng.sample([".", "ab", "bb", "aba"], rng.randint(1, 2))),
        "min_length": min_length,
        "max_length": min_length + rng.randint(1, 3),
    }
    names = rng.sample(list(values), rng.randint(1, 3), counts=[4, 1, 1, 1, 1])
    return Constraints(**{name: values[name] for name in names})


def satisfies(constraints, prefix, continuation):
    text = prefix + continuation
    template = re.escape(constraints.template or "").replace("_", "[ab]")
    return bool(
        (not constraints.match or re.fullmatch(constraints.match, text))
        and (not template or re.fullmatch(template, text))
        and not any(stop in continuation[:-1] for stop in constraints.stop)
        and (constraints.min_length or 0) <= len(text) <= (constraints.max_length or math.inf)
    )


@pytest.mark.parametrize("data_format", ["text", "lines", "documents", "pairs"])
def test_random_constraints_are_satisfied_or_refused_only_if_unsatisfiable(data_format):
    model = make_model(data_format)
    rng = random.Random(data_format)
    outcomes = Counter()
    for seed in range(30):
        constraints = generate_constraints(rng)
        prompt = ["", "a", "b."][seed // 10]
        prefix = "" if data_format == "pairs" else prompt
        valid = [text for text in ALL_CONTINUATIONS if satisfies(constraints, prefix, text)]
        sampling = rng.choice([{}, {"temperature": 0}, {"top_k": 2}, {"temperature": 0.2}])
        options = {"seed": seed, "length": MAX_LENGTH, **sampling, **asdict(constraints)}
        outcomes[bool(valid)] += 1
        if not valid:
            with pytest.raises(UserError):
                model.sample(prompt, **options)
            continue
        samples = list(model.sample(prompt, count=3, **options))
        for sample in samples:
            assert sample.removeprefix(prefix) in valid, constraints
            assert not sample.truncated
        terminator = "" if data_format == "text" else model.format_handler.item_terminator
        streamed = generate_text(model, prompt, sample_index=2, **options)
        assert prefix + streamed == samples[2] + terminator
    assert min(outcomes[True], outcomes[False]) >= 3


def test_exactly_the_outputs_without_a_valid_completion_are_ruled_out():
    model = make_model("lines")
    top = [(char, 0.25) for char in ALPHABET + "\n"]
    rng = random.Random(0)
    checked_count = 0
    for _ in range(40):
        constraints = generate_constraints(rng)
        valid = [text + "\n" for text in ALL_CONTINUATIONS if satisfies(constraints, "", text)]
        if not valid:
            continue
        sampler = model.compile_constraints(constraints, "", MAX_LENGTH)
        prefixes = {text[:length] for text in valid for length in range(len(text) + 1)}
        for continuation in ALL_CONTINUATIONS[:40]:
            expected = [continuation + char not in prefixes for char, _ in top]
            assert sampler.find_ruled_out(continuation, top) == expected, constraints
            checked_count += 1
    assert checked_count > 500


def test_samples_follow_the_models_conditional_distribution():
    model = make_model("lines")
    valid = [text for text in ALL_CONTINUATIONS if re.fullmatch(".*ab", text)]
    probabilities = np.array([math.exp(sum(model.score(text + "\n"))) for text in valid])
    probabilities /= probabilities.sum()
    options = {"match": ".*ab", "max_length": MAX_LENGTH, "temperature": 1}
    counts = Counter(model.sample(count=600, seed=0, **options))
    frequencies = np.array([counts[text] for text in valid]) / 600
    assert abs(frequencies - probabilities).max() < 0.05


def test_a_plain_sample_that_is_valid_is_returned_unchanged():
    model = make_model("text")
    plain_samples = model.sample("a.", count=10, seed=1, length=40)
    stopped_samples = model.sample("a.", count=10, seed=1, length=40, stop=["a.", "bb"])
    for plain, stopped in zip(plain_samples, stopped_samples, strict=True):
        assert stopped == re.match(r"a\.(.*?(a\.|bb)|.*)", plain)[0]


def test_text_continues_to_the_length_or_ends_at_an_excluded_line_break():
    model = make_model("text", "ab\n")
    assert {len(text) for text in model.sample(count=5, length=30, match="[^a]*")} == {30}
    assert max(map(len, model.sample(count=5, seed=0, match=".*b.*"))) < 100


def test_the_default_length_grows_to_fit_the_constraints():
    assert len(next(make_model("text").sample(template="_" * 600))) == 600


def test_long_samples_keep_the_exact_length_limits():
    model = make_model("text", "ab")
    options = {"min_length": 1100, "max_length": 1102, "match": "a[ab]*bab", "seed": 0}
    assert re.fullmatch("a[ab]{1096,1098}bab", next(model.sample(**options)))


@pytest.mark.parametrize(
    ("source", "equivalent"),
    [
        (r"\p{Han}{2}[[:alpha:]]\P{L}", r"[春風]{2}[ab春風][.\n]"),
        (r"[^\p{Han}\n]{3}", r"[ab.]{3}"),
        (r"(.)(.)\2\1", r"(.)(.)\2\1"),
        (r"(?s).{2}\bab\b.(?<!\n)", r"(?s).\Wab\."),
        (r"(?!a$).", r"[^a\n]"),
        (r"(a)?(?(1)b|\.)(?>a+)b$", r"(ab|\.)a+b"),
    ],
)
def test_extended_syntax_is_satisfied(source, equivalent):
    model = make_model("documents", "ab.春風\n")
    for sample in model.sample(count=8, seed=0, match=source):
        assert re.fullmatch(equivalent, sample)


def test_stop_texts_have_escapes_and_patterns_are_composed():
    assert Constraints(stop=[r"a\n\t", r"\\n\end"]).stop_texts == ("a\n\t", r"\n\end")
    model = make_model("lines", "aé")
    assert list(model.sample(template="ae\u0301")) == ["aé"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"match": "(a"}, "not a valid regular expression: missing"),
        ({"match": ""}, "at least one character"),
        ({"match": ".*é"}, r"--match needs .* 'é' \(U\+00E9\)"),
        ({"template": "A_"}, "--template needs .* A → a"),
        ({"stop": "z"}, "--stop needs .* 'z'"),
        ({"match": r"\d"}, "No text in this model's vocabulary"),
        ({"match": "a", "template": "b"}, "No text in this model's vocabulary"),
        ({"match": "a.*", "prompt": "b"}, "starts with the prompt"),
        ({"template": "___", "max_length": 2}, "3 characters, more than --max-length 2"),
        ({"prompt": "aaa", "max_length": 2}, "3 characters, more than --max-length 2"),
        ({"template": "___", "length": 2}, "3 new characters, more than --length 2"),
        ({"template": "___", "min_length": 4}, "3 characters, fewer than --min-length 4"),
        ({"min_length": 3, "max_length": 2}, "greater than --max-length"),
        ({"min_length": -1}, "--min-length must be"),
        ({"match": "a^b"}, "Found no sample"),
        ({"match": ".*a.{40}"}, "too complex"),
        ({"match": "((a{999}){999}){999}"}, "too complex"),
        ({"match": "(" * 3000 + ")" * 3000}, "too complex"),
        ({"template": "_" * 10_001}, "over the limit"),
        ({"templates": "_"}, "no setting called 'templates'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unsatisfiable_constraints_are_refused_with_the_cause(options, message):
    with pytest.raises(UserError, match=message):
        list(make_model("lines").sample(**options))


def test_catastrophic_backtracking_times_out(monkeypatch):
    monkeypatch.setattr(pattern, "_MATCH_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(UserError, match="timed out"):
        next(make_model("lines").sample("a" * 200, match=r"(a|aa)+(a|aa)+\1\2\.^"))


def test_a_model_of_tags_refuses_constraints(finished_runs):
    with pytest.raises(UserError, match="model of tags"):
        load("tags").sample("thecat", max_length=3)


def test_novel_constrained_items_are_distinct_and_end_when_exhausted(finished_runs):
    model = load("list")
    items = list(model.sample("k", count=20, seed=0, novel=True, match=".*mi"))
    assert len(set(items) - set(generate_names())) == 20
    assert all(re.fullmatch("k.*mi", item) for item in items)
    assert list(model.sample(count=5, novel=True, match=f"{generate_names()[0]}|kkk")) == ["kkk"]


def test_a_known_item_is_not_made_novel_by_repeating_its_suffix():
    """Most of the probability is on "ab", and "abab" has e^-12 of it. Other items start with c."""
    logits = {"\n": {"a": 6, "c": 0}, "a": {"b": 0}, "b": {"\n": 12, "a": 0}}
    logits |= {"c": {"a": 0, "d": 0}, "d": {"a": 0, "c": 0}}
    model = Model(make_bigram_checkpoint(logits), "bigram")
    sampler = model.compile_constraints(Constraints(match=".*ab"))
    (log_probs,), state = prefill(model.backend, [model.encode_prompt("")])
    for seed in range(5):
        text = sampler.sample_novel_text(
            log_probs,
            state,
            Sampling(temperature=1),
            random.Random(seed),
            "ab".__ne__,
            lambda: None,
        )
        assert re.fullmatch("c[cd]*ab", text)


def test_a_search_can_be_cancelled():
    def cancel():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        next(make_model("text").sample(match="a*", check_cancelled=cancel))
