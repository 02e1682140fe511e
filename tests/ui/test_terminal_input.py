from hypothesis import given
from hypothesis import strategies as st
from textual import events

from chatapp.ui.terminal_input import PasteParser

TEXTS = st.lists(st.sampled_from(["a", "\r", "\a", "\x1b", "[31m", "[201", "\x1b[200~", "é"])).map("".join)


@given(first=TEXTS, second=TEXTS, size=st.integers(1, 40))
def test_a_paste_stays_text_however_the_reads_fall(first, second, size):
    data = f"x\x1b[200~{first}\x1b[201~\x1b[A\x1b[200~{second}\x1b[201~y"
    parser = PasteParser()
    found = [event for at in range(0, len(data), size) for event in parser.feed(data[at : at + size])]
    described = [("paste", event.text) if isinstance(event, events.Paste) else event.key for event in found]
    assert described == ["x", ("paste", first), "up", ("paste", second), "y"]
