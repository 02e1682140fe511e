import json
import os
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from chatapp.chat.parts import OtherKey, Text
from chatapp.chat.reply import Healing, Reply, Token
from chatapp.chat.tree import Chat, Message
from chatapp.errors import ChatappError
from chatapp.exchange.files import KINDS, export_to
from tests.store.processes import no_room
from tests.store.samples import every_field, talk, text_of, tokens

HOSTILE = "</title></style></div>\"'><script>alert(1)</script><img src=x onerror=alert(1)> see [/ &lt;"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.spans, self.texts, self._in_text = [], [], [], False
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "div":
            self._in_text = True
            self.texts.append("")

    def handle_endtag(self, tag):
        self._in_text &= tag != "div"

    def handle_data(self, data):
        if self._in_text:
            self.texts[-1] += data
            if "data-top" in (attributes := self.tags[-1][1]) and not attributes.setdefault("seen"):
                attributes["seen"] = True
                self.spans.append((data, attributes["class"], attributes["data-top"]))


def reply_page(content, reply):
    chat = Chat()
    chat.add(Message.of("assistant", content, None, reply))
    return Page(text_of(chat, "html"))


def test_markup_stays_text_everywhere_in_the_page():
    chat = Chat(HOSTILE, settings={"system": HOSTILE})
    pieces = tokens(*[HOSTILE[i : i + 20].encode() for i in range(0, len(HOSTILE), 20)])
    healing = Healing("weighted", chosen=Token(1, HOSTILE.encode()))
    chat.add(Message(HOSTILE, (Text(HOSTILE), OtherKey(HOSTILE, HOSTILE))))
    reply = Reply(HOSTILE, start=HOSTILE, tokens=pieces, healing=healing, error=HOSTILE)
    chat.add(Message.of("assistant", HOSTILE * 2, chat.leaf, reply))
    page = Page(text_of(chat, "html"))
    assert page.texts == [HOSTILE, HOSTILE, HOSTILE * 2]
    own = "html head meta title style body header h1 p span main article h2 div pre footer"
    assert {tag for tag, _ in page.tags} == set(own.split())
    assert not {"src", "href", "onerror"} & {name for _, attributes in page.tags for name in attributes}


def test_each_token_has_its_class_and_alternatives():
    sure, rare = Token(1, b"Yes", -0.1), Token(2, b" no", -3.0)
    pieces = [sure._replace(top=(sure, rare)), rare._replace(top=(sure,)), Token(3, b"?")]
    spans = reply_page("Yes no?", Reply(tokens=pieces)).spans
    assert [span[:2] for span in spans] == [("Yes", "sure"), (" no", "rare"), ("?", "")]
    assert spans[1][2].splitlines() == ["token 2", "  90.5% ███████▎ Yes", "▸  5.0% ▍        ·no"]


@pytest.mark.parametrize(
    ("content", "start", "remainder", "pieces", "spans"),
    [
        ("Of France!", "Of Fran", b" Fran", [b" France", b"!", b"<|im_end|>"], [" France", "!"]),
        ("Hi you", "", b"", [b" Hi", b" you"], ["Hi", " you"]),
        ("go ", "", b"", [b"go H", b"AL", b"Ting"], ["go "]),
        ("a🦊b", "", b"", [b"a", b"\xf0\x9f", b"\xa6", b"\x8a", b"b"], ["a", "🦊", "b"]),
        ("aé!", "aé", b"\xa9", [b"\xa9!"], ["é!"]),
        ("a\ufffdb", "", b"", [b"a", b"\xff", b"b"], ["a", "\ufffd", "b"]),
    ],
)
def test_tokens_line_up_with_the_text(content, start, remainder, pieces, spans):
    typed, healing = [Token(1, start.encode().removesuffix(remainder))], Healing("", remainder=remainder)
    page = reply_page(content, Reply(start=start, typed=typed, tokens=tokens(*pieces), healing=healing))
    assert (page.texts, [span[0] for span in page.spans]) == ([content], spans)


@given(st.text("ab <é\n"), st.integers(0, 5), st.lists(st.sampled_from([b"a", b" b", b"<", b"\xc3", b"\xa9", b""])))
def test_the_page_shows_the_content_whatever_the_tokens_are(content, typed, pieces):
    assert reply_page(content, Reply(start=content[:typed], tokens=tokens(*pieces))).texts == [content]


def test_ordinary_markdown_is_kept_as_written():
    answer = "Use `List<T>`, a < b and [docs](https://example.org):\n\n```html\n<script></script>\n```"
    chat = talk("How?", f"<think>hm</think> {answer}", title="On *lists*")
    chat.settings["system"] = "Be brief."
    assert text_of(chat, "md") == (
        "# On \\*lists\\*\n\n## System\n\nBe brief.\n\n## User\n\nHow?\n\n"
        f"## Assistant\n\n*Thinking*\n\n```text\nhm\n```\n\n{answer}\n"
    )


def test_a_huge_message_with_brackets_is_fenced_unparsed():
    assert text_of(talk("[" * 4_000_000), "md").endswith("[\n```\n")


BITS = ["<script>", "<img src=x>", "![a](http://x/y)", "[a](javascript:b)", "![r]", "[r]: http://x", "<!--", "```"]
markup = st.lists(st.sampled_from([*BITS, "~~~", "`", "\n", "\n\n", "    ", "> ", "- ", "|", "\\", "a"])).map("".join)


@given(markup, markup)
@example("| a | b |\n|-|-|\n| `x | <script>` |", "> " * 30 + "<script>")
@example("![r]", "[r]: http://x")
@example("```", "```\n<script>\n```")
def test_markdown_runs_and_fetches_nothing_and_keeps_each_message(first, second):
    source = text_of(talk(first, second, "last", title=first), "md")
    assert first in source and second in source
    viewer = MarkdownIt("js-default", {"html": True})
    viewer.validateLink = lambda url: True
    rendered = viewer.render(source)
    assert not {"script", "img", "a"} & {tag for tag, _ in Page(rendered).tags}
    assert rendered.endswith("<h2>User</h2>\n<p>last</p>\n")


def test_json_has_every_branch_and_token_but_no_path_of_this_machine():
    chat = every_field()
    chat.model = chat.settings["template"] = chat.messages[0].reply.settings["template"] = "/home/me/file"
    source = text_of(chat, "json")
    messages = json.loads(source)["messages"]
    assert [message["id"] for message in messages] == list(chat.messages)
    assert messages[1]["reply"]["tokens"][1]["top"][1] == {
        "id": 7,
        "hex": b" other".hex(),
        "label": "·other",
        "logprob": -6.5,
    }
    assert "/home/me" not in source


@pytest.mark.parametrize("kind", KINDS)
def test_a_lone_surrogate_or_nul_can_be_written(kind):
    source = text_of(talk("before\ud800\0after", title="\udfff"), kind)
    assert b"before\xef\xbf\xbd" in source.encode() and "after" in source


def test_typed_tokens_are_coloured_where_they_have_probabilities():
    reply = Reply(start="Of old", typed=[Token(1, b"Of", -3.0), Token(2, b" old")], tokens=[Token(None, b"!", -0.1)])
    page = reply_page("Of old!", reply)
    assert page.texts == ["Of old!"]
    assert [(text, kind, top.split("\n")[0]) for text, kind, top in page.spans] == [
        ("Of", "rare", "token 1"),
        ("!", "sure", "token"),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_an_export_keeps_no_unpacked_tokens(store, kind):
    store.add([every_field()])
    chat = store.load("0123")
    assert "Paris" in text_of(chat, kind)
    assert "_tokens" not in vars(chat.messages[0].reply.tokens)


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX limit")
def test_a_file_is_written_whole_or_not_at_all_and_never_overwritten(tmp_path):
    path = tmp_path / "chat.JSON"
    with no_room(), pytest.raises(ChatappError, match="Cannot write"):
        export_to(every_field(), str(path))
    export_to(every_field(), str(path))
    with pytest.raises(ChatappError, match="exists already"):
        export_to(talk("other"), str(path))
    assert path.read_text("utf-8") == text_of(every_field(), "json")
