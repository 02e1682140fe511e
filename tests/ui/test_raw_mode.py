from chatapp.chat.tree import Chat, Draft


async def test_one_undo_takes_a_whole_completion_back(opened, endless):
    async with opened(endless, chat=Chat(raw=True)) as user:
        draft = user.chat.composer.draft
        await user.paste("Once")
        await user.press("enter")
        for _ in range(3):
            await user.until(lambda before=draft.value: draft.value != before)
        await user.press("escape")
        await user.idle()
        await user.sees("Raw text · ", "stopped")
        await user.press("ctrl+z")
        assert user.session.draft.text == "Once"


async def test_the_prompt_tab_shows_the_text_before_and_after_its_completion(opened):
    async with opened() as user:
        await user.send("/prompt")
        await user.send("/raw Once upon")
        page = user.chat.inspector.pane

        def shown():
            return "".join(segment.text for row in page.rows for segment in row).replace("▸", "")

        await user.until(lambda: "Once upon" in shown())
        await user.press("enter")
        await user.idle()
        assert "Once upon" in shown()


async def test_find_shows_its_match_in_the_raw_text_and_does_not_leave_it_selected(opened):
    async with opened(chat=Chat(raw=True, draft=Draft("hay\nNeedle hay"))) as user:
        await user.press("ctrl+f", *"needle")
        await user.sees("1 of 1")
        assert user.chat.composer.draft.selected_text == "Needle"
        await user.press("escape", "s")
        assert user.session.draft.text == "hay\nNeedles hay"
