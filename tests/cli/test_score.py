import math

import pytest

from tests.support.command import chatapp, chatapp_json, refusal


def test_the_real_model_prefers_the_truth(smollm):
    true, false = (
        chatapp_json("score", f"The capital of France is {city}", "-m", smollm, "--threads", 1)
        for city in ("Paris", "Rome")
    )
    first, *rest = true["tokens"]
    assert (first["logprob"], first["rank"]) == (None, None)
    assert true["perplexity"] == pytest.approx(math.exp(-sum(token["logprob"] for token in rest) / len(rest)))
    assert rest[-1]["rank"] == 1 < false["tokens"][-1]["rank"]
    assert true["perplexity"] < false["perplexity"]


def test_the_table_with_markers(model):
    result = chatapp("score", "--bos", "--eos", "--special", "-m", model, "--threads", 1, stdin="a<|eot_id|>")
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines[1:4]] == ["a", "<|eot_id|>", "<|end_of_text|>"]
    assert lines[1].endswith("expected France") and lines[-1].startswith("3 tokens, perplexity ")


def test_one_token_has_no_score(model):
    assert "nothing to score" in refusal("score", "a", "-m", model)
