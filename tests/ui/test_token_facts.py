from chatapp.chat.reply import Token
from chatapp.ui.themes import built_in_theme
from chatapp.views.token import fact_lines


def test_a_newline_and_a_tab_have_names():
    assert fact_lines(Token(1, b"\n\t\x01"), built_in_theme().palette)[-1].plain == "names line feed, tab, u+0001"
