import json
import subprocess
import sys

import psutil
import pytest

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.prompts import TemplateError, choose_format
from chatapp.prompts.sandbox import run_template, stop_renderer
from tests.prompts.samples import BytesVocabulary, user
from tests.support.places import ROOT

ECHO = "{% for m in messages %}{{ m.content }}{% endfor %}"
NESTED = "{% set ns = namespace(a=[1]) %}{% for _ in range(60) %}{% set ns.a = [ns.a, ns.a] %}{% endfor %}"

# The caps only protect the machine from a failing test: they are far above the product's own limits.
CAPPED = f"""
import json, sys, threading
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9, 3 * 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from chatapp.prompts import TemplateError, choose_format
from chatapp import limits
from tests.prompts.samples import BytesVocabulary, user

limits.TEMPLATE_SECONDS = int(sys.argv[2])

def attempt(source):
    try:
        print(json.dumps(choose_format(BytesVocabulary(), template=source).render([user("Hi")]).text))
    except TemplateError as error:
        print(json.dumps(str(error)))

for source in (sys.argv[1] + {ECHO!r}, {ECHO!r}):
    thread = threading.Thread(target=attempt, args=(source,))
    thread.start()
    thread.join()
"""


def renderers(process):
    return [child for child in process.children() if "chatapp.prompts.renderer" in child.cmdline()]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "limit of 2 seconds"),
        ("{{ 9 ** (9 ** 9) }}", "limit of 2 seconds"),
        ("{{ ('a' * 2 * 10 ** 9) | length }}", "limit of 512 MB"),
        ("{{ 'a'.center(10 ** 15) }}", "memory"),
        ("{% set ns = namespace(a='a') %}{% for _ in range(60) %}{% set ns.a = ns.a ~ ns.a %}{% endfor %}", "512 MB"),
        (NESTED + "{{ ns.a | tojson }}", "limit of"),
        ("{% for _ in range(99999) %}{{ 'a' * 999 }}{% endfor %}", "wrote more than the limit"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "recursion"),
    ],
    ids=["loops", "power", "repeat", "padding", "doubling", "nested lists", "output", "recursion", "nested source"],
)
def test_a_template_past_a_limit_is_stopped_and_the_next_one_works(source, cause):
    # On a busy machine, filling memory can take long enough to reach the time limit first.
    seconds = "15" if "512 MB" in cause else str(limits.TEMPLATE_SECONDS)
    output = subprocess.check_output([sys.executable, "-c", CAPPED, source, seconds], cwd=ROOT, timeout=90)
    refusal, following = map(json.loads, output.splitlines())
    assert cause in refusal
    assert following == "Hi"


@pytest.mark.parametrize(
    "source",
    [
        "{% include path %}",
        "{% import path as m %}",
        "{% extends path %}",
        "{{ cycler.__init__.__globals__.__builtins__.open(path).read() }}",
        "{{ ''.__class__.__base__.__subclasses__() }}",
        "{{ ('{0.__globals__[sys]}' | attr('format'))(raise_exception) }}",
        "{{ strftime_now.__self__.now() }}",
        "{{ messages.append(1) }}",
    ],
)
def test_a_template_reaches_neither_files_nor_python(tmp_path, source):
    path = tmp_path / "private.txt"
    path.write_text("private words")
    with pytest.raises(TemplateError, match="failed on line 1") as raised:
        choose_format(BytesVocabulary(), template=source + ECHO).render([user("Hi")], variables={"path": str(path)})
    assert "private words" not in str(raised.value)


def test_the_longest_message_is_within_the_limits():
    text = "é" * limits.MESSAGE_CHARACTERS
    assert choose_format(BytesVocabulary(), template=ECHO).render([user(text)]).text == text


def test_a_killed_renderer_is_replaced():
    chosen = choose_format(BytesVocabulary(), template=ECHO)
    (renderer,) = renderers(psutil.Process())
    renderer.kill()
    renderer.wait()
    assert chosen.render([user("Hi")]).text == "Hi"


def test_the_renderer_ends_with_a_parent_that_is_killed():
    code = CAPPED + "sys.stdout.flush()\nsys.stdin.read()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code, "", "2"], cwd=ROOT, stdin=pipe, stdout=pipe) as parent:
        parent.stdout.readline()
        (renderer,) = renderers(psutil.Process(parent.pid))
        parent.kill()
    _, alive = psutil.wait_procs([renderer], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_fault_in_the_renderer_is_not_blamed_on_the_template():
    stop_renderer()  # The next one logs to this test's folder.
    with pytest.raises(ChatappError, match="Unexpected KeyError: this is a fault in chatapp") as raised:
        run_template("template", {"source": "{{ messages }}"})
    assert not isinstance(raised.value, TemplateError)
