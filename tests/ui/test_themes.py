from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from textual.color import Color

from chatapp.errors import ChatappError
from chatapp.folders import config_folder
from chatapp.ui.themes import load_theme, theme_files


def own_theme(data):
    (config_folder() / "themes").mkdir(parents=True, exist_ok=True)
    (config_folder() / "themes" / "own.toml").write_bytes(data)
    return load_theme("OWN")


def contrast(first, second):
    def luminance(colour):
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(colour).normalized]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(first), luminance(second)) / min(luminance(first), luminance(second))


@pytest.mark.parametrize(("name", "least"), [("dark", 4.5), ("light", 4.5), ("ember", 4.5), ("high-contrast", 7)])
def test_built_in_themes_are_readable(name, least):
    theme = load_theme(name)
    assert name in theme_files()
    for colour in (theme.text, theme.muted, theme.accent, theme.user, theme.control, theme.error):
        assert contrast(colour, theme.background) >= least


def test_a_theme_as_people_save_it_fills_its_gaps_from_the_light_or_dark_one():
    theme = own_theme(b'\xef\xbb\xbfDark = false\r\n\r\nACCENT = "#AA0000"\r\nCode = "Monokai"\r\n')
    assert (theme.accent, theme.code, theme.background) == ("#AA0000", "monokai", load_theme("light").background)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'text = "#fff"\n\nmuted =', "line 3|end of document"),
        (b'colour = "#ffffff"', "no key 'colour'"),
        (b'chances = ["#ffffff"]', "chances must be a list of four"),
        (b'code = "nope"', "code must be a Pygments style"),
        (b'text = "#ffffff"\nText = "#000000"', "text is set twice"),
    ],
)
def test_a_broken_theme_names_its_file_and_the_cause(data, cause):
    with pytest.raises(ChatappError, match=rf"own\.toml.*({cause})"):
        own_theme(data)


KEYS = st.sampled_from(["dark", "text", "chances", "code", "name", "base", "x.y"])
VALUES = st.sampled_from(["true", "1", '"#123456"', "[]", "[1,2,3,4]", "{a=1}", "1979-05-27", '"monokai"', "nan", '"'])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(KEYS, VALUES), max_size=3), st.binary(max_size=2))
def test_any_file_gives_a_usable_theme_or_a_clear_error(pairs, noise):
    with suppress(ChatappError):
        theme = own_theme("".join(f"{key} = {value}\n" for key, value in pairs).encode() + noise)
        assert len(theme.palette.chips) == 4
        assert theme.for_textual().to_color_system().generate()["background"]
