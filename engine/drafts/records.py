"""The schema of a stored draft. It holds text, not token ids, so any model can open it."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from msgspec import Meta

from rnn_tui.engine.data.special_tokens import EOS_ID, SEP_ID
from rnn_tui.engine.enums import DataFormat
from rnn_tui.engine.inference.constraints import Constraints
from rnn_tui.engine.serialization import NonNegativeInt

_MAX_TITLE_LENGTH = 40


@dataclass(frozen=True, kw_only=True)
class ModelSource:
    """The checkpoint that a draft was written with."""

    name: str  # of the run or the exported file
    step: NonNegativeInt
    format: DataFormat
    run_created: float | None = None  # `RunState.created`, which identifies a run across renames
    file: str | None = None  # the absolute path of an exported model


@dataclass(frozen=True)
class SavedFile:
    """The file that a text was last saved to."""

    path: str  # absolute
    digest: str  # the SHA-256 of what was written, to detect a change by another program


class SpecialToken(NamedTuple):
    """An EOS or a SEP, which `Segment.text` has as the newlines from `start` to `stop`."""

    start: NonNegativeInt
    stop: NonNegativeInt
    token_id: Annotated[int, Meta(ge=SEP_ID, le=EOS_ID)]


@dataclass(frozen=True, kw_only=True)
class Segment:
    """Consecutive tokens of one branch, with no fork between them."""

    parent: NonNegativeInt | None  # the index of an earlier segment; None at the start of the text
    text: str
    is_typed: bool
    is_active: bool  # whether it is the selected child of `parent`
    special_tokens: list[SpecialToken] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class DraftRecord:
    id: str = ""  # taken from the file's name when loading
    name: str = ""  # empty until the user sets one
    revision: NonNegativeInt = 0  # incremented by each save, to detect a concurrent writer
    modified: float = 0  # Unix time
    is_edited: bool = False
    model: ModelSource
    seed: int
    item_index: NonNegativeInt = 0  # with `draw_count`, the position of the draft's RNG
    draw_count: NonNegativeInt = 0
    prompt: str = ""
    label: str | None = None
    constraints: Constraints = field(default_factory=Constraints)
    saved_file: SavedFile | None = None
    cursor: NonNegativeInt = 0
    segments: list[Segment] = field(default_factory=list)

    def __post_init__(self) -> None:
        for index, segment in enumerate(self.segments):
            if not segment.text or (segment.parent is not None and segment.parent >= index):
                raise ValueError(f"segment {index} has an empty `text` or a later `parent`")

    @property
    def text(self) -> str:
        """The text of the active branch."""
        parts = []
        last_index = None
        for index, segment in enumerate(self.segments):
            if segment.is_active and segment.parent == last_index:
                parts.append(segment.text)
                last_index = index
        return "".join(parts)

    @property
    def title(self) -> str:
        """The name or, without one, the start of the text."""
        return self.name or " ".join(self.text.split())[:_MAX_TITLE_LENGTH]

    @property
    def branch_count(self) -> int:
        parents = {segment.parent for segment in self.segments}
        return max(1, sum(index not in parents for index in range(len(self.segments))))
