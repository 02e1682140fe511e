import json

import pytest

from chatapp.engine.events import Scored
from chatapp.engine.pipeline.sampling import Sampler
from chatapp.engine.remote.http import KEY_VARIABLE, checked_url
from chatapp.engine.remote.llama_server import ServerBackend
from chatapp.engine.requests import EngineSpec
from chatapp.errors import ChatappError, UsageError
from chatapp.llamacpp.stop import StopFlag
from tests.engine.driving import Outcome, local, read_ahead, remote, reply, request, run, score, stopped_at
from tests.support import scripted as scripting
from tests.support.command import chatapp
from tests.support.server import Relay, free_port
from tests.support.sessions import without_network

KEY = "s3cret-of-the-test"
ENDLESS = ("-c", 200_000)


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)


@pytest.fixture
def garden(scripted):
    return scripted(["garden", " party"])


@pytest.fixture
def endless(llama_server, scripted):
    return llama_server(scripted(["one", " two"], loop=True, context=200_000), *ENDLESS)


def refusal(server, **spec):
    with pytest.raises(ChatappError) as caught:
        remote(server, **spec)
    return str(caught.value)


def test_tokens_that_end_inside_a_character_have_no_made_up_id_or_probability(llama_server, scripted):
    outcome = run(remote(llama_server(scripted([b"\xf0\x9f", b"\xa6", b"\x8a", " fox"]))))
    assert [token.piece for token in outcome.tokens[:4]] == [b"\xf0\x9f", b"\xa6", b"\x8a", b" fox"]
    assert [token.logprob is None for token in outcome.tokens[:4]] == [True, True, False, False]
    assert [token.id is None for token in outcome.tokens] == [True, True, False, False, False]
    assert outcome.text == "🦊 fox"


def test_a_reply_goes_on_from_tokens_that_have_no_id(llama_server, scripted):
    backend = remote(llama_server(scripted([b"\xf0\x9f", b"\xa6", b"\x8a", " fox"])))
    whole = run(backend)
    assert run(backend, **whole.resumed(whole.tokens[:1])).text == "🦊 fox"
    picked = run(backend, max_tokens=1, **whole.resumed([*whole.tokens[:3], whole.tokens[3].top[1]]))
    assert (picked.started.text, picked.started.kept[0].id) == ("🦊 maybe", None)
    unknown = whole.tokens[0]._replace(piece=b"no such piece")
    assert "lacks a token of this reply" in run(backend, **whole.resumed([unknown])).finished.error


def test_an_end_inside_a_character_has_no_made_up_id(llama_server, scripted):
    backend = remote(llama_server(scripted(["ok", b"\xf0", b"\x9f"])))
    whole = run(backend)
    assert (whole.text, whole.finish) == ("ok", "end")
    assert whole.ids[-1] is None
    again = run(backend, **whole.resumed())
    assert (again.text, again.finish, again.tokens) == ("ok", "end", [])


def test_a_fault_of_ours_is_not_blamed_on_the_server(llama_server, garden, monkeypatch):
    backend = remote(llama_server(garden))
    for name in ("Token", "Loaded"):
        monkeypatch.setattr(f"chatapp.engine.remote.llama_server.{name}", None)
    with pytest.raises(TypeError):
        run(backend)
    with pytest.raises(TypeError):
        remote(llama_server(garden))


def test_a_request_may_be_stopped_while_the_server_tokenizes_it(llama_server, garden):
    backend = remote(llama_server(garden))
    backend.stop.set()
    assert run(backend).finish == "cancelled"


def test_the_key_comes_from_the_environment_and_is_never_printed(llama_server, garden, monkeypatch):
    server = llama_server(garden, "--api-key", KEY)
    assert f"needs a key in {KEY_VARIABLE}" in refusal(server)
    monkeypatch.setenv(KEY_VARIABLE, "wrong-" + KEY)
    result = chatapp("ask", "Hi", "--server", server.url)
    assert (result.returncode, result.stdout) == (1, "")
    assert "refused the key" in result.stderr and KEY not in result.stderr
    monkeypatch.setenv(KEY_VARIABLE, KEY + "\r\n")
    assert run(remote(server)).text == "garden party"


def test_a_key_that_a_server_echoes_is_not_printed(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with Relay(answers={"/props": (403, json.dumps({"error": {"message": f"No use for {KEY}"}}).encode())}) as mock:
        assert refusal(mock).endswith("says: No use for ….")


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (503, b'{"error": {"code": 503, "message": "Loading model"}}', "still loading"),
        (200, b"<html>Welcome</html>", "does not answer as llama-server"),
        (200, b"[]", "does not answer as llama-server"),
        (200, b"null", "does not answer as llama-server"),
        (200, b'{"models": []}', "does not answer as llama-server"),
        (404, b"404 page not found", "does not answer as llama-server does (HTTP 404)"),
    ],
)
def test_a_server_that_cannot_serve_is_named(status, body, cause):
    with Relay(answers={"/props": (status, body)}) as mock:
        assert cause in refusal(mock)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:{port}", "Cannot connect"),
        ("ftp://127.0.0.1:{port}", "needs a URL"),
        ("http://127.0.0.1:99999", "needs a URL"),
        (f"http://me:{KEY}@127.0.0.1:{{port}}", "not in its URL"),
    ],
)
def test_a_bad_address_is_named(url, cause):
    with pytest.raises(ChatappError, match=cause) as caught:
        ServerBackend(EngineSpec(server=url.format(port=free_port())), StopFlag())
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost:8080", "http://localhost:8080"),
        ("localhost:80/v1", "http://localhost"),
        ("[::1]:8080", "http://[::1]:8080"),
        ("HTTPS://localhost/llama/v1/", "https://localhost/llama"),
    ],
)
def test_an_address_is_a_url_or_a_host_and_port(typed, url):
    assert checked_url(typed) == url


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "nonsense",
        "a/b:80",
        "a:",
        ":80",
        "a:b",
        "a b:80",
        "a:0",
        "http://a:-1",
        "http://",
        "a:80/?key=1",
        "\udcff:80",
    ],
)
def test_any_other_address_is_wrong_usage(typed):
    with pytest.raises(UsageError, match="needs a URL"):
        checked_url(typed)


def test_a_wrong_address_is_refused_before_any_lookup_or_download(tmp_path):
    result = chatapp("ask", "Hi", "--server", "nonsense", "-t", "user/repo", env=without_network(tmp_path))
    assert result.returncode == 2 and "needs a URL" in result.stderr
    assert (tmp_path / "log").read_text() == "process\n"


def test_the_servers_refusal_of_a_long_prompt_is_passed_on(llama_server, garden):
    backend = remote(llama_server(garden))
    with pytest.raises(ChatappError, match=r"says: .*exceeds the available context"):
        list(backend.generate(request(), [65] * 600, Sampler(request().settings, 0, 1), 1))


@pytest.mark.parametrize(
    "data",
    [
        b'{"stop": false}',
        b'{"stop": false, "tokens_predicted": 1}',
        b'{"stop": false, "tokens_predicted": 1, "tokens": [-1]}',
        b'{"stop": false, "tokens_predicted": 1, "tokens": [99999]}',
        b'{"stop": false, "tokens_predicted": 1, "tokens": [1], "content": "\xff"}',
        b"[1]",
        b"oops",
        pytest.param(b'{"other": ' + b"[" * 100_000, id="deep"),
    ],
)
def test_a_strange_event_is_an_error_of_that_reply_alone(llama_server, garden, data):
    with Relay(llama_server(garden)) as relay:
        backend = remote(relay)
        relay.answers["/completion"] = (200, b"data: " + data + b"\n\n")
        assert "does not answer as llama-server" in run(backend).finished.error
        relay.answers.clear()
        assert run(backend).text == "garden party"


def test_an_error_in_the_middle_of_a_stream_is_passed_on(llama_server, garden):
    with Relay(llama_server(garden)) as relay:
        backend = remote(relay)
        step = b'data: {"stop": false, "tokens_predicted": 1, "tokens": [65]}\n\n'
        relay.answers["/completion"] = (200, step + b'data: {"error": {"message": "Out of memory"}}\n\n')
        outcome = run(backend)
    assert outcome.text == "A" and outcome.finished.error.endswith("says: Out of memory.")


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/models", b'{"data": []}'), ("/tokenize", b'{"tokens": []}'), ("/completion", b"{}")]
)
def test_any_strange_answer_while_loading_is_named(llama_server, garden, path, body):
    with Relay(llama_server(garden), {path: (200, body)}) as relay:
        assert "does not answer as llama-server" in refusal(relay)


def test_the_servers_own_samplers_do_not_change_the_reply(llama_server, scripted):
    server = llama_server(scripted(["one", " two"], loop=True), "--top-k", -1, "--frequency-penalty", 20, "--temp", 0.5)
    backend = remote(server)
    assert backend.loaded.sampling["temperature"] == 0.5 and "top_k" not in backend.loaded.sampling
    assert run(backend, max_tokens=4).text == "one twoone two"


def test_a_wrong_vocabulary_is_refused(llama_server, smollm, garden):
    assert "is not the vocabulary" in refusal(llama_server(smollm), vocabulary=garden)
    assert "is not the vocabulary" in refusal(llama_server(garden), vocabulary=smollm)


def test_a_vocabulary_with_the_same_words_and_other_markers_is_refused(llama_server, garden, tmp_path, monkeypatch):
    monkeypatch.setattr(scripting, "MARKERS", scripting.MARKERS[::-1])
    related = scripting.scripted_model(tmp_path / "related.gguf", ["garden", " party"])
    assert "is not the vocabulary" in refusal(llama_server(garden), vocabulary=related)


def test_a_models_table_may_be_longer_than_its_vocabulary(llama_server, scripted, garden):
    outcome = run(
        remote(llama_server(scripted(["garden", " party"], pieces=("[PAD1]",))), vocabulary=garden), start="ga"
    )
    assert outcome.text == "garden party"


def test_tokenizer_json_serves_as_the_vocabulary(llama_server, smollm, smollm_folder):
    backend = remote(llama_server(smollm), vocabulary=smollm_folder)
    assert run(backend, None, start="The capital of Fran", max_tokens=1).text == "The capital of France"


def test_stop_closes_the_request(endless):
    with Relay(endless) as relay:
        outcome = stopped_at(remote(relay), lambda so_far: len(so_far.tokens) == 2)
        assert (outcome.text, outcome.finish) == ("one two", "cancelled")
        assert relay.hung_up.wait(30)


def test_stop_closes_a_request_that_the_server_keeps_waiting(llama_server, garden):
    with Relay(llama_server(garden)) as relay:
        backend = remote(relay, vocabulary=garden)
        relay.answers["/completion"] = (None, b"")
        relay.on_request = backend.stop.set
        assert run(backend).finish == "cancelled"
        assert relay.hung_up.wait(30)


def test_a_killed_server_leaves_the_partial_reply(endless):
    backend, events = remote(endless), []
    for event in reply(backend, request()):
        events.append(event)
        if len(events) == 10:
            endless.kill()
    outcome = Outcome(events)
    assert outcome.text.startswith("one twoone two") and outcome.finish == "error"
    assert "was lost" in outcome.finished.error
    assert "Cannot connect" in run(backend).finished.error


@pytest.mark.parametrize("has_vocabulary", [False, True])
def test_unsent_text_never_reaches_the_server(llama_server, garden, has_vocabulary):
    with Relay(llama_server(garden)) as relay:
        backend = remote(relay, vocabulary=garden if has_vocabulary else None)
        read_ahead(backend, "")
        relay.requests.clear()
        for settled in (False, True):
            previews = [read_ahead(backend, messages, settled, start="gard") for messages in ("secret", None)]
        assert relay.requests == []
    for preview in previews:
        assert "never goes to a server" in preview.healing.reason
        assert bool(preview.healing.cuts) == has_vocabulary
        assert {cut.share for cut in preview.healing.cuts} <= {None}


def test_every_share_that_is_shown_is_the_true_one(llama_server, random_models, monkeypatch):
    path = random_models["llama"]
    monkeypatch.setattr("chatapp.engine.remote.llama_server._PREDICTED_TOKENS", 100)
    here, there = local(path), remote(llama_server(path))
    shown = []
    for start in ("a gard", "by the", "so ", "go th", "x d", "to garden", "a t", "zz g", "is de", "q p", "w s", "if m"):
        true, told = (run(backend, None, start=start, max_tokens=1).healing for backend in (here, there))
        for true_cut, cut in zip(true.cuts, told.cuts, strict=True):
            shown.append(cut.share is not None)
            assert cut.share is None or cut.share == pytest.approx(true_cut.share, abs=0.005)
        assert any(cut.share is not None for cut in told.cuts) or {token.logprob for token in told.top} <= {None}
        assert "server" in told.reason
    assert any(shown) and not all(shown)


def test_a_rank_beyond_the_servers_top_is_left_out(llama_server, smollm, real):
    text = request(None, start="The cat sat on the zygote 🦊")
    true, told = (
        Outcome(list(score(backend, text))).all(Scored)[1:] for backend in (real, remote(llama_server(smollm)))
    )
    assert any(scored.rank > 1500 for scored in true)
    for true_one, one in zip(true, told, strict=True):
        assert one.token.logprob is None or one.token.logprob == pytest.approx(true_one.token.logprob, abs=0.7)
        if true_one.rank > 1500:
            assert one.rank is None
        elif true_one.rank < 500:
            assert one.rank == pytest.approx(true_one.rank, rel=0.5, abs=2)
