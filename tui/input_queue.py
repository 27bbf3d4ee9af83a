"""Keys, pastes, clicks and resizes in their original order, even when many arrive at once.

Textual forwards each key without waiting for the previous one's effect, and a character passes
through fewer message queues than a binding. So in a burst, Enter or Backspace would act before or
after the wrong characters, and a click would go to a screen that the previous event is about to
close, or be handled after a resize has moved its coordinates off the screen.
"""

import asyncio
from collections import deque
from contextlib import suppress

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.errors import NoWidget

_POLL_SECONDS = 0.02
_MAX_POLL_COUNT = 250
_PASS_COUNT = 2  # one for the event, and one for the messages that its action posts


class OrderedInputQueue:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._deferred_events: deque[events.Event] = deque()
        self._dispatched_event: events.Event | None = None
        self._dispatch_task: asyncio.Task[None] | None = None

    def defer_event(self, event: events.Event) -> bool:
        """Return True if `event` must wait for earlier input. The app then receives it again."""
        if not isinstance(event, events.InputEvent | events.Paste | events.Resize):
            return False
        if event.is_forwarded or event is self._dispatched_event:
            return False
        is_mouse_move = isinstance(event, events.MouseMove)
        if self._dispatch_task and not self._dispatch_task.done():
            deferred = self._deferred_events
            if is_mouse_move and deferred and isinstance(deferred[-1], events.MouseMove):
                deferred.pop()  # only the latest pointer position matters
            deferred.append(event)
            return True
        if not is_mouse_move:
            self._dispatch_task = asyncio.create_task(self._dispatch_deferred_events(event))
        return False

    async def _dispatch_deferred_events(self, current_event: events.Event) -> None:
        await self._wait_for_message_queues(current_event)
        while self._deferred_events:
            self._dispatched_event = self._deferred_events.popleft()
            # With `post_message`, an older Resize would replace a newer one in the app's queue.
            self._app.call_later(self._app.on_event, self._dispatched_event)
            await self._wait_for_message_queues(self._dispatched_event)

    async def _wait_for_message_queues(self, event: events.Event) -> None:
        """Wait for each queue on the event's path: the app, its target and the target's ancestors."""
        app = self._app
        if isinstance(event, events.Resize):
            await wait_for_queue(app)
            if app.screen_stack:
                # The app forwards a Resize on a timer, which could fire during the next click.
                app.screen.post_message(events.Resize(app.size, app.size))
        for _ in range(_PASS_COUNT):
            for node in (app, *self._find_target(event).ancestors_with_self):
                await wait_for_queue(node)

    def _find_target(self, event: events.Event) -> DOMNode:
        app = self._app
        if not app.screen_stack:
            return app
        if isinstance(event, events.MouseEvent):
            with suppress(NoWidget):
                return app.get_widget_at(*event.screen_offset)[0]
        return app.focused or app.screen


async def wait_for_queue(node: DOMNode) -> None:
    """Wait until `node` has handled the messages now in its queue, or has been removed."""
    handled = asyncio.Event()
    if not node.call_later(handled.set):
        return
    for _ in range(_MAX_POLL_COUNT):
        with suppress(TimeoutError):
            await asyncio.wait_for(handled.wait(), _POLL_SECONDS)
        if handled.is_set() or not node.is_attached:
            return
