import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from chatapp.errorlog import log_path
from chatapp.ui.app import ChatApp
from tests.support.sessions import endless, model, new_session, other_model  # noqa: F401


class User:
    """Presses keys, and reads what is on the screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot, self.session, self.chat = app, pilot, app.session, app.chat.view

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def texts(self):
        return [message.content for message in self.session.messages()]

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def paste(self, text):
        await self.app.on_event(events.Paste(text))
        await self.pilot.pause()

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def idle(self):
        await self.until(lambda: not self.session.turn)
        await self.pilot.pause()

    async def send(self, text):
        await self.paste(text)
        await self.press("enter")
        await self.idle()

    async def click(self, text, skip=0):
        """Click the first place where `text` shows."""
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(line.index(text) + skip, y))


@pytest.fixture
def opened(model):  # noqa: F811
    @asynccontextmanager
    async def open_app(path=model, size=(120, 36), chat=None, has_faults=False, **options):
        session = new_session(path, **options)
        if chat:
            session.open_saved(chat) if isinstance(chat, str) else session.open(chat)
        app = ChatApp(session)
        try:
            async with app.run_test(size=size) as pilot:
                yield User(app, pilot)
        finally:
            session.close()
        # The app survives a fault of ours, so only its log can show one.
        assert has_faults or not log_path().exists(), log_path().read_text()

    return open_app
