from chatapp.cli.commands.demo import STEPS
from tests.support.command import chatapp
from tests.support.places import vocabulary_file
from tests.support.scripted import scripted_model
from tests.support.sessions import terminal


def test_the_whole_tour_on_the_real_model(smollm):
    result = chatapp("demo", "--plain", "-m", smollm, "--threads", 1, "-t", vocabulary_file("llama-bpe"))
    assert (result.returncode, result.stderr) == (0, "")
    for shown in (
        *(step.title for step in STEPS),
        "weighted   The capital of France",
        "weighted   You can find the docs at https://",
        "WOMAN + ZERO WIDTH JOINER + ROCKET",
        "·to + kens",
        "<|im_start|>user\nWhat is the capital of France?<|im_end|>",
        "llama-bpe.gguf: 128000 128006",
    ):
        assert shown in result.stdout


def test_a_vocabulary_with_no_merges_and_no_markers_still_gets_to_the_end(tmp_path):
    path = scripted_model(tmp_path / "m.gguf", [" Yes"], vocabulary=vocabulary_file("llama-spm"))
    result = chatapp("demo", "-m", path, "--threads", 1)
    assert result.returncode == 0, result.stderr
    assert "France?<|eot_id|><|start_header_id|>assistant<|end_header_id|>\nNo ids" in result.stdout


def test_trying_ones_own_text(model):
    with terminal("demo", "-m", model, "--threads", 1, NO_COLOR="1") as screen:
        screen.expect("own text:")
        screen.type("see [/ It i\r")
        screen.expect("weighted   see [/ It is big.")
        screen.expect("own text:")
        screen.type("\r")
        screen.expect("2/7")
        screen.expect("own text:")
        screen.type("\x04")
        assert screen.finish()[0] == 0
