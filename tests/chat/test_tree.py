from chatapp.chat.tree import Chat, Message, title_from


def test_showing_a_message_follows_its_newest_children():
    chat = Chat()
    first = chat.add(Message.of("user", "first"))
    chat.add(Message.of("assistant", "old", first.id))
    newest = chat.add(Message.of("assistant", "new", first.id))
    second = chat.add(Message.of("user", "second"))
    assert chat.branch() == [second]
    chat.show(first)
    assert chat.branch() == [first, newest]


def test_a_title_is_one_short_harmless_line():
    assert title_from("\n see [/\n\x1b[2J") == "see [/ ␛[2J"
    assert title_from("word " * 100) == "word " * 11 + "word…"
