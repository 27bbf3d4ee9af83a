"""A batch of generated items, which can be filtered to novel ones, sorted, starred and saved."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

from rich.style import Style
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from rnn_tui.engine.drafts.item_list import (
    Item,
    ItemList,
    ItemOrder,
    read_starred_items,
    store_star,
)
from rnn_tui.engine.drafts.persistence import describe_model
from rnn_tui.engine.drafts.records import SavedFile
from rnn_tui.engine.inference.chinese import to_simplified
from rnn_tui.engine.inference.completions import Completion, Novelty
from rnn_tui.engine.inference.model import Model
from rnn_tui.engine.inference.options import COUNT_SPEC, generate_seed
from rnn_tui.engine.inference.request import GenerationRequest
from rnn_tui.engine.translation import _, pgettext
from rnn_tui.tui.cycling import get_next_option
from rnn_tui.tui.escaping import escape_single_line
from rnn_tui.tui.jobs import ExclusiveJobRunner, SerialJobRunner, check_cancelled
from rnn_tui.tui.modals.base import BaseModal, create_frame
from rnn_tui.tui.modals.constraints import ConstraintsModal, ConstraintsResult
from rnn_tui.tui.modals.form import prompt_for_text
from rnn_tui.tui.modals.save_text import prompt_to_save
from rnn_tui.tui.notifications import copy_and_notify, notify_error
from rnn_tui.tui.panes.prompt_status import join_fitting
from rnn_tui.tui.widgets.row_widget import StyledRow, StyledRows, pad_or_truncate
from rnn_tui.tui.widgets.token_text_view import TokenTextView
from rnn_tui.tui.widgets.virtual_list import VirtualList

_ITEM_COUNT_SPEC = replace(COUNT_SPEC, flag=_("count"), maximum=100_000)
_NOVELTY_WIDTH = 10
_NOVELTY_LABELS = {
    Novelty.NEW: pgettext("novelty", "new"),
    Novelty.KNOWN: pgettext("novelty", "known"),
    Novelty.TRUNCATED: pgettext("novelty", "truncated"),
    None: "",
}
_ORDER_LABELS = {ItemOrder.ALPHABETICAL: _("sorted A-Z"), ItemOrder.LENGTH: _("sorted by length")}


@dataclass
class SampleListSettings:
    """Kept by the pane, so that the list reopens as it was left."""

    count: int = 50
    items: ItemList = field(default_factory=ItemList)


class SampleListModal(BaseModal[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r,enter", "resample"),
        Binding("n", "edit_count"),
        Binding("p", "edit_prompt"),
        Binding("C,c", "edit_constraints"),
        Binding("f", "toggle_novel"),
        Binding("s", "cycle_order"),
        Binding("space", "toggle_star"),
        Binding("asterisk", "toggle_starred_only"),
        Binding("w,ctrl+s", "save_items"),
        Binding("y", "copy_items"),
        Binding("q", "dismiss"),
    ]

    def __init__(
        self,
        model: Model,
        build_request: Callable[[], GenerationRequest],
        settings: SampleListSettings,
        *,
        create_constraints_form: Callable[[], ConstraintsModal],
        on_constraints: Callable[[ConstraintsResult], object],
        on_prompt: Callable[[str], object],
        simplified: bool,
    ) -> None:
        super().__init__()
        self._model = model
        self._build_request = build_request
        self._request = build_request()
        self._settings = settings
        self._items = settings.items
        self._items.generated = ()
        self._items.starred = {}
        self._items.novel_only &= model.corpus_directory is not None
        self._create_constraints_form = create_constraints_form
        self._on_constraints = on_constraints
        self._on_prompt = on_prompt
        self._convert = to_simplified if simplified else str
        self._saved_file: SavedFile | None = None
        self._summary = StyledRows()
        self._sample_list = VirtualList[Item](self._render_item, render_header=self._render_header)
        self._preview = TokenTextView()
        self._hint_line = StyledRows()
        self._job_runner = ExclusiveJobRunner(self)
        self._star_runner = SerialJobRunner(self.app)  # so that closing the list loses no star

    def compose(self) -> ComposeResult:
        key_hints = _("r resample · n count · p prompt · w save · y copy · esc close")
        with create_frame(_("Items"), key_hints, tall=True):
            yield from (self._summary, self._sample_list)
            if self._model.format_handler.has_multiline_items:
                yield self._preview
            yield self._hint_line

    def on_mount(self) -> None:
        hints = _("C constrain · f novel only · s sort · space star · * starred")
        self._hint_line.set_rows([(hints, self._hint_line.palette.muted)])
        ExclusiveJobRunner(self).start(
            lambda: read_starred_items(describe_model(self._model)), self._set_starred
        )
        self._generate_items()

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_summary)

    def action_resample(self) -> None:
        self._request = replace(self._request, seed=generate_seed())
        self._items.starred_only = False
        self._generate_items()

    def action_edit_count(self) -> None:
        def set_count(count: int) -> None:
            self._settings.count = count
            self._generate_items()

        value = str(self._settings.count)
        title = _("Number of items")
        prompt_for_text(self, title, _("count"), value, _ITEM_COUNT_SPEC.parse, set_count)

    def action_edit_prompt(self) -> None:
        def set_prompt(prompt: str) -> None:
            self._on_prompt(prompt)
            self._request = replace(self._request, prompt=prompt)
            self._generate_items()

        title = _("The start of each item")
        prompt_for_text(self, title, _("prompt"), self._request.prompt, str, set_prompt)

    def action_edit_constraints(self) -> None:
        def apply_result(result: ConstraintsResult | None) -> None:
            if result:
                self._on_constraints(result)
                self._request = replace(self._build_request(), seed=self._request.seed)
                self._generate_items()

        self.app.push_screen(self._create_constraints_form(), apply_result)

    def action_toggle_novel(self) -> None:
        """The same seed is sampled further, until the requested number of items are novel."""
        if self._model.corpus_directory is None:
            notify_error(self, _("An exported model has no corpus to check against."))
            return
        self._items.novel_only = not self._items.novel_only
        self._generate_items()

    def action_cycle_order(self) -> None:
        self._items.order = get_next_option(list(ItemOrder), self._items.order)
        self._show_items(0)

    def action_toggle_starred_only(self) -> None:
        self._items.starred_only = not self._items.starred_only
        self._show_items(0)

    def action_toggle_star(self) -> None:
        if (item := self._sample_list.highlighted_item) is None:
            return
        is_starred = self._items.starred.pop(item.text, None) is None
        if is_starred:
            self._items.starred[item.text] = item
        model = self._model
        self._star_runner.submit(
            lambda: store_star(describe_model(model), item, is_starred=is_starred),
            lambda _result: None,
        )
        self._show_items(self._sample_list.highlighted_index)

    def action_save_items(self) -> None:
        def store_file(saved_file: SavedFile) -> None:
            self._saved_file = saved_file

        default_name = f"items-{self._request.seed}.txt"
        prompt_to_save(self, self._get_text(), default_name, self._saved_file, store_file)

    def action_copy_items(self) -> None:
        copy_and_notify(self, self._get_text())

    def _get_text(self) -> str:
        terminator = self._model.format_handler.item_terminator
        return self._convert("".join(item.text + terminator for item in self._sample_list.items))

    def _generate_items(self) -> None:
        job = partial(
            self._request.generate_items, self._model, self._settings.count, check_cancelled,
            novel=self._items.novel_only,
        )  # fmt: skip

        def set_items(samples: list[tuple[Completion, Novelty | None]]) -> None:
            self._items.generated = [Item(str(text), novelty) for text, novelty in samples]
            self._show_items(0)

        def handle_error(message: str) -> None:
            notify_error(self, message)
            set_items([])

        self._job_runner.start(job, set_items, handle_error)
        self._show_items(0)

    def _set_starred(self, starred: dict[str, Item]) -> None:
        self._items.starred = starred
        self._show_items(self._sample_list.highlighted_index)

    def _show_items(self, highlighted_index: int) -> None:
        is_generating = self._job_runner.is_busy and not self._items.starred_only
        self._sample_list.empty_message = _("Generating…") if is_generating else _("No items.")
        items = [] if is_generating else self._items.get_visible_items()
        self._sample_list.set_items(items, highlighted_index)
        self._show_summary()
        self._show_preview()

    @on(VirtualList.Highlighted)
    def _show_preview(self) -> None:
        if self._preview.is_attached:
            item = self._sample_list.highlighted_item
            text = self._convert(item.text) if item else ""
            self._preview.show_message(text, self._preview.palette.plain)

    def _show_summary(self) -> None:
        items = self._sample_list.items
        request = self._request
        if self._items.starred_only:
            parts = [_("{count:,} starred").format(count=len(items))]
        elif self._model.corpus_directory is None:
            parts = [_("An exported model has no corpus to check against.")]
        else:
            new_count = sum(item.novelty is Novelty.NEW for item in items)
            total = self._settings.count if self._items.novel_only else len(items)
            parts = [_("{count:,} new of {total:,}").format(count=new_count, total=total)]
        if request.prompt:
            parts.append(_("prompt {prompt}").format(prompt=request.prompt))
        if self._items.novel_only:
            parts.append(_("novel only"))
        if request.label:
            parts.append(_("label {label}").format(label=request.label))
        if not request.constraints.is_empty:
            parts.append(_("constrained"))
        if self._items.order in _ORDER_LABELS:
            parts.append(_ORDER_LABELS[self._items.order])
        parts.append(_("seed {seed}").format(seed=request.seed))
        summary = join_fitting(parts, self._summary.size.width)
        self._summary.set_rows([(summary, self._summary.palette.plain)])

    def _render_header(self, _width: int) -> StyledRow:
        return [("  " + pad_or_truncate(_("NOVELTY"), _NOVELTY_WIDTH) + _("ITEM"), Style())]

    def _render_item(self, item: Item, width: int) -> StyledRow:
        palette = self._sample_list.palette
        star = "★ " if item.text in self._items.starred else "  "
        novelty_style = palette.success if item.novelty is Novelty.NEW else palette.muted
        text = escape_single_line(self._convert(item.text[:width]))
        return [
            (star, palette.accent),
            (pad_or_truncate(_NOVELTY_LABELS[item.novelty], _NOVELTY_WIDTH), novelty_style),
            (pad_or_truncate(text, width - len(star) - _NOVELTY_WIDTH), palette.plain),
        ]
