"""Comparing runs: the settings that differ, and the ranks of their validation losses."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from rnn_tui.engine.enums import RunStatus
from rnn_tui.engine.errors import UserError
from rnn_tui.engine.runs import paths
from rnn_tui.engine.runs.config_file import get_resolved_settings
from rnn_tui.engine.runs.run import Run
from rnn_tui.engine.runs.state import RunState
from rnn_tui.engine.runs.store import open_runs
from rnn_tui.engine.settings import RUN_SETTING_SPECS
from rnn_tui.engine.translation import _, ngettext

type RunSelection = Iterable[Run | str] | Run | str

CORPUS_SETTING = "corpus"
_SIGNIFICANT_DIGITS = 4  # of an automatic value


@dataclass(frozen=True)
class RunSummary:
    state: RunState
    # By the keywords of `train`, and `corpus`. Before its first start, a run has only those requested.
    settings: Mapping[str, Any] = field(default_factory=dict)
    requested_settings: frozenset[str] = frozenset()  # the keys that the user set
    format_1_validation_key: str | None = None

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def validation_key(self) -> str | None:
        """Equal for runs whose validation losses were measured on the same text."""
        return self.state.validation_digest or self.format_1_validation_key

    def with_state(self, state: RunState) -> "RunSummary":
        """Update a cached summary. The other fields change only with `state.status` or `.model`."""
        return replace(self, state=state)

    def format_setting(self, name: str) -> str:
        """Return a value as it is typed, with an automatic one rounded, or "" if there is none."""
        value = self.settings.get(name)
        spec = RUN_SETTING_SPECS.get(name)
        if value is None or (value is False and name not in self.requested_settings):
            return ""
        if isinstance(value, list):
            return " ".join(map(str, value))
        if isinstance(value, float) and spec and spec.value_type is float:
            digit_count = 15 if name in self.requested_settings else _SIGNIFICANT_DIGITS
            return f"{value:.{digit_count}g}"
        return spec.format_value(value) if spec else str(value)


@dataclass(frozen=True)
class RunComparison:
    # For each validation set, its runs by ascending loss. The largest group is first.
    rankings: list[list[RunSummary]]
    unranked: list[RunSummary]  # without a validation loss, in their original order
    # The settings that differ: those that the user set in some run, and those chosen automatically.
    varied_settings: list[str]
    derived_settings: list[str]

    @property
    def runs(self) -> list[RunSummary]:
        return [summary for group in (*self.rankings, self.unranked) for summary in group]

    @property
    def best(self) -> RunSummary | None:
        """The run with the lowest validation loss; None unless there is one validation set."""
        return self.rankings[0][0] if len(self.rankings) == 1 else None

    @property
    def ranks(self) -> dict[str, int]:
        """By run name: 1 for the lowest loss on its validation set. Equal losses share a rank."""
        ranks = {}
        for group in self.rankings:
            rank_by_loss: dict[float | None, int] = {}
            for position, summary in enumerate(group, 1):
                ranks[summary.name] = rank_by_loss.setdefault(summary.state.val_loss, position)
        return ranks

    @property
    def rank_labels(self) -> dict[str, str]:
        """By run name: "1", "2", ... or, with several validation sets, "A1", "A2", "B1", ..."""
        ranks = self.ranks
        labels: dict[str, str] = {}
        for index, group in enumerate(self.rankings):
            prefix = format_group_label(index) if len(self.rankings) > 1 else ""
            labels |= {summary.name: f"{prefix}{ranks[summary.name]}" for summary in group}
        return labels

    def describe_best(self) -> list[str]:
        """Return sentences that name the best run of each validation set."""
        if not self.rankings:
            return [_("No run has a validation loss, so none is ranked.")]
        if self.best:
            message = _("The best run is {name}, with validation loss {loss:.4f}.")
            sentences = [message.format(name=self.best.name, loss=self.best.state.val_loss)]
        else:
            message = _("The runs use {count} validation sets, whose losses are not comparable.")
            sentences = [message.format(count=len(self.rankings))]
            message = _(
                "The best run on validation set {label} is {name}, with validation loss {loss:.4f}."
            )
            for index, (best, *others) in enumerate(self.rankings):
                if others:
                    label = format_group_label(index)
                    loss = best.state.val_loss
                    sentences.append(message.format(label=label, name=best.name, loss=loss))
        if count := sum(run.state.status is not RunStatus.FINISHED for run in self.runs):
            message = ngettext(
                "{count} run has not finished.", "{count} runs have not finished.", count
            )
            sentences.append(message.format(count=count))
        return sentences


def compare_runs(runs: RunSelection) -> RunComparison:
    """Compare runs, given as objects, names, sweep names or glob patterns."""
    return compare_summaries([summarize_run(run) for run in resolve_runs(runs)])


def resolve_runs(runs: RunSelection) -> list[Run]:
    """Open the runs that strings select, as `open_runs` does, and drop duplicates."""
    if isinstance(runs, Run | str):
        runs = [runs]
    selections = (open_runs(each) if isinstance(each, str) else [each] for each in runs)
    return list({run.directory: run for selection in selections for run in selection}.values())


def summarize_run(run: Run, state: RunState | None = None) -> RunSummary:
    """Read a run's settings. If they are unreadable, the summary has only the state."""
    state = state or run.state
    try:
        request = run.request
        config = run.recipe
    except (UserError, OSError):
        return RunSummary(state)
    settings = get_resolved_settings(request.settings, config)
    settings.pop("tensorboard")  # it does not affect the result
    requested = [
        name
        for name in settings
        if getattr(request.settings, name) != RUN_SETTING_SPECS[name].default
    ]
    if config is None:
        settings = {name: settings[name] for name in requested}
    return RunSummary(
        state,
        {CORPUS_SETTING: request.origins} | settings,
        frozenset([CORPUS_SETTING, *requested]),
        _read_format_1_validation_key(run, state, settings),
    )


def compare_summaries(summaries: Sequence[RunSummary]) -> RunComparison:
    """This reads no file."""
    groups: dict[object, list[RunSummary]] = {}
    unranked = []
    for summary in summaries:
        if summary.state.val_loss is None:
            unranked.append(summary)
        else:  # an unidentified validation set equals no other
            groups.setdefault(summary.validation_key or object(), []).append(summary)
    rankings = [
        sorted(group, key=lambda summary: summary.state.val_loss or 0)
        for group in sorted(groups.values(), key=len, reverse=True)
    ]
    requested = frozenset().union(*(summary.requested_settings for summary in summaries))
    differing = [
        name
        for name in (CORPUS_SETTING, *RUN_SETTING_SPECS)
        if _is_differing(name, summaries, is_requested=name in requested)
    ]
    varied = [name for name in differing if name in requested]
    derived = [name for name in differing if name not in requested]
    return RunComparison(rankings, unranked, varied, derived)


def format_group_label(index: int) -> str:
    """Return the label of `RunComparison.rankings[index]`: A, B, ..., Z, AA, AB, ..."""
    quotient, remainder = divmod(index, 26)
    letter = chr(ord("A") + remainder)
    return format_group_label(quotient - 1) + letter if quotient else letter


def _is_differing(name: str, summaries: Sequence[RunSummary], *, is_requested: bool) -> bool:
    """A value that a queued run has yet to choose differs only from one that the user set."""
    default = RUN_SETTING_SPECS[name].default if name in RUN_SETTING_SPECS else None
    values = [
        summary.settings.get(name, default)
        for summary in summaries
        if name in summary.settings or (is_requested and summary.settings)
    ]
    return any(value != values[0] for value in values)


def _read_format_1_validation_key(
    run: Run, state: RunState, settings: Mapping[str, Any]
) -> str | None:
    """Format version 1 has no digest. It scored `held_out_chars` of the split, and more at the end."""
    if state.validation_digest or state.val_loss is None:
        return None
    with suppress(OSError, ValueError, AttributeError):
        corpus = json.loads((run.directory / "text.json").read_bytes())
        config = json.loads((run.directory / paths.CONFIG_FILE).read_bytes())
        key = [corpus.get(name) for name in ("format", "digest", "symbols", "file_ends")]
        key += [settings.get("val"), settings.get("seed"), config.get("held_out_chars")]
        return json.dumps([*key, state.status is RunStatus.FINISHED])
    return None
