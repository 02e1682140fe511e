import json

from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.chat.settings import SPECS, Settings, parse_settings
from chatapp.errors import ChatappError

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("a1=.-\ud800\0"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a1"), inner, max_size=3),
    max_leaves=4,
)


def test_the_sampling_defaults_are_llama_cpps():
    default = Settings()
    assert (default.temperature, default.top_k, default.top_p, default.min_p) == (0.8, 40, 0.95, 0.05)
    assert (default.repeat_penalty, default.presence_penalty, default.max_tokens) == (1, 0, None)


@settings(max_examples=500)
@given(st.sampled_from(list(SPECS)), JSON)
def test_a_value_is_refused_or_survives_being_saved(name, value):
    try:
        parsed = parse_settings({name: value})
    except ChatappError as error:
        assert "\n" not in str(error)
    else:
        assert parse_settings(json.loads(json.dumps(parsed))) == parsed


def test_a_variable_that_json_cannot_hold_stays_text():
    parsed = parse_settings({"var": ["a=Infinity", "b=NaN", "c=1e999", "d=1.5"]})
    assert parsed["var"] == {"a": "Infinity", "b": "NaN", "c": "1e999", "d": 1.5}


def test_no_default_can_be_changed_through_one_instance():
    hash(tuple(vars(Settings()).values()))
    assert Settings(stop=[], var={}, top_k=3, logit_bias={"1": 2.0}).changed() == {"top_k": 3, "logit_bias": {"1": 2.0}}
