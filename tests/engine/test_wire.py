import io
import math
from datetime import datetime

import pytest

from chatapp.chat.parts import OtherKey, ToolCall
from chatapp.chat.reply import Healing, Token
from chatapp.chat.settings import Settings
from chatapp.chat.tree import Message
from chatapp.engine.events import Event, Generated
from chatapp.engine.requests import Command, Request, Resume, Stop
from chatapp.engine.worker import wire

ODD = {"\udcff": ["\ud800", 10**400, -math.inf, None, "\n\u2028"]}
TOKEN = Token(None, b"\xf0\n", -0.1, (Token(7, b"", -math.inf),))


def written(*values):
    pipe = io.BytesIO()
    for value in values:
        wire.write(pipe, value)
    return pipe.getvalue()


def test_a_request_arrives_exactly_as_it_was_sent():
    message = Message("assistant", (ToolCall("f", ODD), OtherKey("\udcff", ODD)))
    resume = Resume((TOKEN,), (), Healing("weighted", remainder=b"\x9f"))
    sent = Request(Settings(var=ODD), (message,), "\ud800", resume, tools=(ODD,), now=datetime.now())
    (got,) = wire.read(io.BytesIO(written(sent)), Command)
    assert (got.start, got.resume, got.tools, got.now) == (sent.start, resume, sent.tools, sent.now)
    assert (got.messages[0].parts, got.settings.changed()) == (message.parts, {"var": ODD})


@pytest.mark.parametrize(("value", "kind"), [(Generated(TOKEN, "é", request=3, reply=1), Event), (Stop(12), Command)])
def test_an_unfinished_last_line_is_dropped(value, kind):
    data = written(value, value)
    for length in range(len(data) // 2, len(data)):
        assert list(wire.read(io.BytesIO(data[:length]), kind)) == [value]
