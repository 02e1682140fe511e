import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.segment import Segment

from chatapp.ui.text.markdown import Markdown, code_blocks
from chatapp.ui.text.rows import text_of, width_of, wrapped
from chatapp.ui.themes import built_in_theme

THEME = built_in_theme()
FRAGMENTS = [
    "```py",
    "```",
    "\n",
    "\n",
    "- ",
    "1. ",
    "# ",
    "> ",
    "**",
    "`",
    "|",
    "|-|-|",
    "word ",
    "東京",
    " ",
    "\t",
    "\x1b",
    "[a](b)",
]


def lines(*steps, width=30):
    markdown, text = Markdown(width, THEME), ""
    for step in steps:
        text += step
        markdown.grow_to(text)
    return [text_of(row).rstrip() for _, row in markdown.done + markdown.tail]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Title\n**bold** and `a*b`", ["Title", "bold and a*b"]),
        ("List<T> & <think> &amp; snake_case_name 2 * 3", ["List<T> & <think> &amp;", "snake_case_name 2 * 3"]),
        (
            "- one two three four five six seven\n  2. nested",
            ["• one two three four five six", "  seven", "  2. nested"],
        ),
        ("[site](http://a.b)", ["site (http://a.b)"]),
        ("| a | b |\n|--|--|\n| long | `x` |", ["a    │ b", "─────┼──", "long │ x"]),
        ("```\n# **kept**\n```", ["                           #1", " # **kept**"]),
        ("a" + " " * 20 + "b", ["a" + " " * 20 + "b"]),
    ],
)
def test_layout(text, expected):
    assert lines(text) == expected


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40), st.integers(8, 40))
def test_streaming_gives_the_same_rows_as_the_whole_text(steps, width):
    streamed = lines(*steps, width=width)
    assert streamed == lines("".join(steps), width=width)
    assert "\x1b" not in "".join(streamed)


@given(st.lists(st.text("ab 東🦊", max_size=30), max_size=5), st.integers(2, 20))
def test_wrapping_loses_nothing_and_fits(parts, width):
    rows = wrapped([Segment(part) for part in parts], width)
    assert "".join(map(text_of, rows)) == "".join(parts)
    assert all(width_of([Segment(text_of(row).rstrip(" "))]) <= width for row in rows)


def test_an_endless_line_is_laid_out_in_parts_and_stays_whole():
    text = "Some words here. " * 1000
    markdown = Markdown(40, THEME)
    markdown.grow_to(text)
    assert len(markdown.tail) < 100
    assert "".join(text_of(row) for _, row in markdown.done + markdown.tail) == text


def test_a_string_over_several_lines_is_highlighted_as_one():
    markdown, text = Markdown(30, THEME), ""
    for line in ["```python\n", 'x = """\n', "if\n", '"""\n', "if\n", "```\n"]:
        markdown.grow_to(text := text + line)
    inside, outside = (next(s.style.color for s in markdown.done[y][1] if s.text == "if") for y in (2, 4))
    assert inside != outside


def test_code_blocks_are_given_exactly():
    assert code_blocks("1. Do:\n   ```sh\n   ls\n     -l\n   ```\n````\n```\n````") == ["ls\n  -l", "```"]
