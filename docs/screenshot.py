"""Makes the README's picture from the real app and model: python docs/screenshot.py [MODEL]"""

import asyncio
import os
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from chatapp.models.locate import locate_model
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session
from chatapp.ui.app import ChatApp

TURNS = (
    ("What is the capital of France?", "The capital of Fran"),
    ("Show how to count the words of a sentence in Python, and explain it.", "Use `split`:\n\n```pyt"),
)


async def picture(session):
    app = ChatApp(session)
    async with app.run_test(size=(124, 34)) as pilot:
        for question, start in TURNS:
            session.send(question, start)
            while session.turn:
                await pilot.pause(0.1)
        await pilot.press("shift+tab", "i")
        tokens = session.last().reply.tokens
        least_sure = min(range(len(tokens) * 2 // 3), key=lambda index: tokens[index].logprob)
        await pilot.press(*["right"] * (len(session.last().reply.typed) + least_sure), "enter")
        await pilot.pause(0.5)
        return app.export_screenshot()


def main():
    model = locate_model(sys.argv[1] if sys.argv[1:] else None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_DATA_HOME=folder)
        with closing(
            Session(Launch(ModelChoice(str(model)), {"temperature": 0.0, "max_tokens": 120, "stop": ["\n\nUse"]}))
        ) as session:
            svg = asyncio.run(picture(session))
    # Rich links a web font, which a README may not load.
    Path(__file__).with_suffix(".svg").write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL), "utf-8")


if __name__ == "__main__":
    main()
