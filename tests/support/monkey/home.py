"""The folder that the monkey's chatapp lives in: its models, files, editor and environment."""

import os
import shlex
from pathlib import Path
from unittest.mock import patch

from chatapp.errorlog import log_path
from tests.support.scripted import scripted_model
from tests.support.sessions import without_network

_BRIEF = [
    *("<think>", "Let me", " see.", "</think>", "\n\n# Paris", "\n\nFrance", " is", " **big**", " [/x]", " List<T> "),
    *(b"\xf0\x9f", b"\xa6\x8a", " 巴黎", " \x1b[31m", "\n\n- one", "\n  - two", "\n\n```python\n", "def f():"),
    *("\n\treturn 1", "\n```", "\n\n| a | b |\n|---|---|\n", "| 1 | 2 |", "\n\nThe end."),
]
_LOOPING = ["tick", " tock", " `code`", b" \xf0\x9f", b"\x90\x92", ".\n\n", "1. item", "\n\n> ", "quote "]
_THINKING_SWITCH = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{{ '<think>\n\n</think>\n\n' if enable_thinking is false else '' }}"
)
_CONFIG = """\
threads = 1
max_tokens = 500

[presets.terse]
system = "Be brief."
temperature = 0.2
"""
FILES = {
    "notes.md": b"# Notes\n\n" + b"A line of notes.\n" * 12,
    "code.py": b"def f(x):\r\n\treturn '```'\r\n",
    "empty.txt": b"",
    "binary.bin": bytes(range(256)),
    "wide.txt": "héllo\n".encode("utf-16-le"),
    "broken.gguf": b"GGUF\x03\0\0\0",
}
MODELS = ("brief.gguf", "looping.gguf", "twice.gguf")

# Like a real editor, it holds the terminal until the user says what to do.
EDITOR_PROMPT = "The editor waits."
EDITOR_ANSWERS = ("append\n", "append\n", "keep\n", "empty\n", "garble\n", "delete\n", "fail\n", "\x03")
_EDITOR = f"""\
echo '{EDITOR_PROMPT}'
read -r answer
case $answer in
    *append) printf 'edited\\n\\toutside\\n' >> "$1" ;;
    *empty) : > "$1" ;;
    *garble) printf '\\377\\376' >> "$1" ;;
    *delete) rm "$1" ;;
    *fail) exit 3 ;;
esac
"""


class Home:
    def __init__(self, folder):
        self.folder = folder = Path(folder).resolve()
        self.work = folder / "work"
        models, config = folder / "data/chatapp/models/hub/monkey/models", folder / "config/chatapp"
        for each in (self.work, models, config, folder / "tmp", folder / "site"):
            each.mkdir(parents=True)
        (config / "config.toml").write_text(_CONFIG)
        (folder / "editor.sh").write_text(_EDITOR)
        for name, content in FILES.items():
            (self.work / name).write_bytes(content)
        _write_models(self.work)
        for name in MODELS[:2]:
            (models / name).symlink_to(self.work / name)

        editor = shlex.join(["sh", str(folder / "editor.sh")])
        # Little is inherited, so that no key, proxy or model folder of the user's is within reach.
        self.environment = {
            **{name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
            **{f"XDG_{kind.upper()}_HOME": str(folder / kind) for kind in ("config", "data", "cache")},
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "OLLAMA_MODELS": str(folder / "ollama"),
            "PYTHONPATH": without_network(folder / "site")["PYTHONPATH"],
            "HF_HUB_OFFLINE": "1",
            # Before an abort, llama.cpp would spend many seconds in a debugger.
            "GGML_NO_BACKTRACE": "1",
            "EDITOR": editor,
            "VISUAL": editor,
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            # Each write waits for a frame, and at 60 a second that wait would be most of the run.
            "TEXTUAL_FPS": "500",
        }
        with patch.dict(os.environ, self.environment):
            self.log = log_path()

    def take_log(self):
        """What the app has logged since the last call."""
        if not self.log.exists():
            return ""
        return self.log.replace(self.folder / "taken.log").read_text(errors="replace")


def _write_models(folder):
    brief, looping, twice = (folder / name for name in MODELS)
    scripted_model(brief, _BRIEF, template=_THINKING_SWITCH, pieces=[" France", " Frank"], context=2048)
    scripted_model(looping, _LOOPING, loop=True)
    # This vocabulary lists a token twice, which llama.cpp answers with an abort.
    scripted_model(twice, ["twin1", "twin2"])
    twice.write_bytes(twice.read_bytes().replace(b"twin2", b"twin1"))
