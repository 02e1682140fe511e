from tests.support.command import chatapp, chatapp_json
from tests.support.scripted import scripted_model
from tests.support.sessions import terminal


def test_strategies_side_by_side_on_the_real_model(smollm):
    result = chatapp_json("heal", "The capital of Fran", "-m", smollm, "--threads", 1, "--max-tokens", 1)
    texts = {name: each["text"] for name, each in result["strategies"].items()}
    assert texts["weighted"] == texts["suffix"] == "The capital of France" != texts["off"]
    assert abs(sum(cut["share"] for cut in result["healing"]["cuts"]) - 1) < 1e-3


def test_a_vocabulary_alone_gives_candidates_and_no_shares(tmp_path):
    path = scripted_model(tmp_path / "m.gguf", ["gar"], pieces=["en", "garden"])
    cuts = chatapp_json("heal", "gard", "-t", path)["healing"]["cuts"]
    assert {cut["remainder"]: (cut["candidates"], cut["share"]) for cut in cuts} == {"gard": (1, None), "d": (1, None)}
    assert "\ngard       garden\n" in chatapp("heal", "gard", "-t", path).stdout


def test_colour_and_hostile_text_on_a_terminal(tmp_path):
    heal = ("heal", "see [/ \x1b[2J", "-m", scripted_model(tmp_path / "m.gguf", ["\x1b[3J"]), "--threads", 1)
    with terminal(*heal) as screen:
        status, coloured = screen.finish()
    with terminal(*heal, NO_COLOR="1") as screen:
        _, plain = screen.finish()
    assert status == 0 and "\x1b[1;36m" in coloured and "\x1b[2J" not in coloured
    assert "\x1b" not in plain and "see [/ ␛[2J␛[3J" in plain
