import doctest
import re

from chatapp.tokens import labels
from tests.support.places import ROOT


def test_the_examples_run(tiktoken_cache, smollm, tmp_path, monkeypatch):
    (tmp_path / "model.gguf").symlink_to(smollm)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(python|pycon)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert blocks
    names = {}
    for kind, block in blocks:
        if kind == "python":
            exec(block, names)
            continue
        examples = doctest.DocTestParser().get_doctest(block, names, "library.md", None, 0)
        assert doctest.DocTestRunner().run(examples, clear_globs=False).failed == 0
        names = examples.globs


def test_the_example_of_a_label():
    assert doctest.testmod(labels) == (0, 1)
