import threading

from chatapp.chat.tree import Chat, Message
from chatapp.exchange import export


def asked(text="question"):
    chat = Chat(title="Asked")
    chat.add(Message("user", text))
    return chat


async def test_an_edit_that_was_left_comes_back_and_one_that_was_used_does_not(opened):
    async with opened(chat=asked()) as user:
        editor = user.chat.composer.editor
        await user.press("shift+tab", "e", *" two", "escape", "shift+tab", "e")
        await user.sees("unfinished edit")
        assert editor.value == "question two"
        await user.press("ctrl+z")
        assert editor.value == "question"
        await user.press("s", "ctrl+s", "shift+tab", "left_square_bracket", "e")
        assert editor.value == "question"


async def test_a_paste_on_a_selected_message_goes_to_the_draft(opened):
    async with opened(chat=asked()) as user:
        await user.press("shift+tab")
        await user.paste("pasted")
        assert user.session.draft == "pasted"


async def test_ctrl_c_closes_find_and_a_cleared_draft_comes_back_from_anywhere(opened):
    async with opened(chat=asked()) as user:
        await user.press(*"mine", "ctrl+f", "q", "ctrl+c")
        assert user.session.draft == "mine"
        assert not user.chat.finder.display
        await user.press("shift+tab", "ctrl+c")
        assert user.session.draft == ""
        await user.press("ctrl+z")
        assert user.session.draft == "mine"


async def test_sending_a_recalled_line_leaves_the_draft_in_the_history(opened):
    async with opened() as user:
        await user.send("/tokens")
        await user.press(*"mine", "up", "enter", "up", "up")
        assert user.session.draft == "mine"


async def test_the_palette_asks_for_an_argument_and_leaves_the_draft(opened):
    async with opened(chat=asked()) as user:
        await user.press(*"mine", "ctrl+p", *"/system", "enter")
        await user.sees("/system [TEXT]", "enter accept")
        await user.press(*"Hi", "enter")
        assert (user.session.settings.system, user.session.draft) == ("Hi", "mine")


async def test_the_workbench_keeps_its_text_until_a_new_draft_comes(opened):
    async with opened() as user:
        await user.press("f6", *"puzzle", "ctrl+c", "f6")
        assert user.app.screen.text.value == "puzzle"
        await user.press("escape", *"new", "f6")
        assert user.app.screen.text.value == "new"


async def test_typing_goes_on_during_an_export_of_the_chat_as_it_was(opened, monkeypatch, tmp_path):
    may_finish, real = threading.Event(), export.export_chat
    monkeypatch.setattr(export, "export_chat", lambda *arguments: may_finish.wait(20) and real(*arguments))
    async with opened(chat=asked()) as user:
        await user.send(f"/export {tmp_path}/chat.json")
        await user.sees("Exporting…")
        await user.send("later")
        may_finish.set()
        await user.sees("Exported to")
        written = (tmp_path / "chat.json").read_text()
        assert "question" in written
        assert "later" not in written
        await user.send("/export chat.txt")
        await user.sees("must end in")
