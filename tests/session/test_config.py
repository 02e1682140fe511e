"""config.toml, presets, and the order of a setting's sources."""

import pytest

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.tree import Chat
from chatapp.errors import ChatappError
from chatapp.session.commands import run_command
from chatapp.session.config import Config, load_config
from chatapp.session.settings import SettingSources
from tests.support.scripted import scripted_model
from tests.support.sessions import say, write_config

CLEAN = 'theme = "light"\ntop_k = 5\nheal = "off"\n[presets.terse]\nsystem = "Be terse."\n[models.brief]\nseed = 1\n'


def test_each_source_beats_all_later_ones():
    found = []
    for first in range(7):
        options, preset, own, for_model, general, model_file = ({"top_k": n} if n >= first else {} for n in range(6))
        tables = {"": general, "[presets.p]": preset, "[models.m]": for_model}
        write_config(
            "".join(f"{name}\n" + "".join(f"top_k = {n}\n" for n in each.values()) for name, each in tables.items())
        )
        found.append(SettingSources(options, "p").resolve(Chat(settings=own), "M", model_file)["top_k"])
    assert [value for value, _ in found] == [0, 1, 2, 3, 4, 5, 40] and found[-1][1] == "default"


def test_a_format_beats_a_template_from_a_later_source():
    path = write_config('template = "mine.jinja"\nformat = "chatml"')
    assert SettingSources({}, None).settings(Chat()).template == str(path.with_name("mine.jinja"))
    assert SettingSources({"format": "llama3"}, None).settings(Chat()).template is None


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("top_k = 5", 'Top-K = "5"').replace("off", "OFF").replace("presets.terse", "Presets.Terse"),
    ],
)
def test_a_config_as_people_save_it(variant):
    write_config(CLEAN)
    clean = load_config()
    assert clean == Config(
        {"top_k": 5, "heal": "off"}, {"terse": {"system": "Be terse."}}, {"brief": {"seed": 1}}, "light"
    )
    write_config(variant)
    assert load_config() == clean


def test_sections_of_either_case_are_all_read():
    write_config("[presets.a]\nseed = 1\n[Presets.b]\nseed = 2\n")
    assert load_config().presets == {"a": {"seed": 1}, "b": {"seed": 2}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("top_k = 1\ntop_p = \n", "line 2"),
        ("heat = 1", "no setting 'heat'"),
        ("[presets.a]\ntemperature = -1", r"\[presets.a\]: temperature must be a number"),
        ("top_k = 1\ntop-k = 2", "set twice"),
        ("[presets.a]\n[presets.A]", "twice"),
        ("presets = 1", "must be sections"),
        ("[models.Llama-3.2]\nseed = 1", r'needs quotes, as in \[models."Llama-3.2"\]'),
        ("theme = 1", "theme must be"),
        ('template = "a\\u0000"', "No file can be named"),
        ("top_k = 1".encode("utf-16"), "not UTF-8"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
        pytest.param("var.a = " + "[" * 200 + "]" * 200, "100 levels", id="deep"),
    ],
)
def test_a_broken_config_names_the_file_and_the_cause(text, cause):
    path = write_config(text)
    with pytest.raises(ChatappError, match=cause) as raised:
        load_config()
    assert str(path) in str(raised.value)


def test_a_template_is_found_beside_the_config():
    path = write_config('template = "~nobody-at-all/t.jinja"')
    assert load_config().settings["template"] == str(path.parent / "~nobody-at-all/t.jinja")


def test_presets_models_and_the_models_file_in_a_session(start, other_model, tmp_path):
    write_config(
        'top_p = 0.5\n[presets.terse]\nsystem = "Be terse."\nmax_tokens = 1\n[presets.long]\nmax_tokens = 3\n'
        "[models.Tuned]\ncontext = 256\ntop_p = 0.25\n"
    )
    tuned = scripted_model(tmp_path / "tuned.gguf", ["a ", "b ", "c ", "d "], metadata={"general.sampling.top_k": 7})
    session = start(tuned, preset="Terse")
    assert say(session, "one").content == "a "
    assert session.model.loaded.context == 256
    assert run_command(session, "/set top-k") == "top_k is 7 (the model's file)."
    assert run_command(session, "/set top_p") == "top_p is 0.25 (config.toml, for this model)."
    run_command(session, "/preset long")
    message = say(session, "two")
    assert message.content == "a b c " and "Be terse." in whole_prompt(session.chat, message).text
    say(session, "/set context 512")
    say(session, "three")
    assert session.model.loaded.context == 512
    say(session, f"/model {other_model}")
    say(session, "four")
    assert (session.settings.top_k, session.settings.top_p) == (40, 0.5)
    later = start(other_model)
    later.open_saved(session.chat.id)
    assert (later.settings.system, later.settings.max_tokens) == ("Be terse.", 3)


def test_a_preset_that_cannot_be_used_changes_nothing(start):
    write_config('[presets.broken]\nseed = 1\ntemplate = "absent.jinja"')
    session = start()
    for name, cause in (("broken", "absent.jinja"), ("other", "it has broken")):
        with pytest.raises(ChatappError, match=cause):
            session.use_preset(name)
    assert session.chat.settings == {}
