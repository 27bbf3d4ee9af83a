"""A prompt with its seed, sampling settings and constraints, which can be run on several models."""

# The app imports this module at start-up, which must not load NumPy.
__lazy_modules__ = ["rnn_tui.engine.inference.draft", "rnn_tui.engine.inference.model"]

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from rnn_tui.engine.inference.completions import Completion, Novelty
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.inference.draft import Draft
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import DEFAULT_SAMPLE_LENGTH, Sampling

_CANCELLATION_INTERVAL_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class GenerationOptions:
    sampling: Sampling = field(default_factory=Sampling)
    seed: int | None = None  # None selects a new seed for each text
    length: int = DEFAULT_SAMPLE_LENGTH
    constraints: Constraints = field(default_factory=Constraints)
    label: str | None = None  # None draws one for each item, if the model has labels


@dataclass(frozen=True)
class GenerationRequest:
    """Each method calls `check_cancelled` periodically, which cancels it by raising."""

    prompt: str
    seed: int
    sampling: Sampling
    length: int
    constraints: Constraints = field(default_factory=Constraints)
    label: str | None = None  # ignored by a model without labels

    def create_draft(self, model: "Model") -> "Draft":
        """Return a draft that has only the prompt."""
        draft = Draft(model, self.seed, label=self.label if model.labels else None)
        draft.set_constraints(self.constraints, get_sample_limit(model, self.length))
        draft.set_prompt(model.fit(self.prompt).text)
        return draft

    def generate_draft(self, model: "Model", check_cancelled: Callable[[], object]) -> "Draft":
        draft = self.create_draft(model)
        for _index in range(self.length):
            _process_input(draft, check_cancelled)
            if not draft.generate_token(self.sampling):
                break
        _process_input(draft, check_cancelled)
        return draft

    def generate_items(
        self,
        model: "Model",
        count: int,
        check_cancelled: Callable[[], object],
        *,
        novel: bool = False,
    ) -> list[tuple[Completion, Novelty | None]]:
        """Return `count` items with their novelty, which is None if there is no corpus."""
        items = []
        for item in model.sample(
            self.prompt,
            count=count,
            seed=self.seed,
            # An explicit length prevents the warning on truncation, but would limit constraints.
            length=model.resolve_length(None) if self.constraints.is_empty else None,
            novel=novel,
            label=self.label if model.labels else None,
            check_cancelled=check_cancelled,
            **asdict(self.sampling),
            **asdict(self.constraints),
        ):
            check_cancelled()
            items.append(item)
        if model.corpus_directory is None:
            return [(item, Novelty.TRUNCATED if item.truncated else None) for item in items]
        return list(zip(items, model.classify_items(items), strict=True))


def get_sample_limit(model: "Model", length: int) -> int | None:
    """Return the limit on one constrained sample. For a list, `length` spans many items."""
    if model.format_handler.is_continuous and length != DEFAULT_SAMPLE_LENGTH:
        return length
    return None


def _process_input(draft: "Draft", check_cancelled: Callable[[], object]) -> None:
    check_cancelled()
    while draft.has_pending_input:
        draft.process_input(_CANCELLATION_INTERVAL_SECONDS)
        check_cancelled()
