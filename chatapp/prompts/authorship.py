"""A Jinja environment that knows which control tokens the template itself wrote.

Escaping control tokens in a user's text is not enough: a template that trims, replaces or joins text can form new ones
from it. So we mark the control tokens in the template's source instead, and treat all unmarked output as text. The
marks are lone surrogates, which no input contains, and they pass through filters and macros along with the string.

A template may also assemble a control token, as in `'<|' + role + '|>'`. Its literals therefore have the type
`_Trusted`, and a string made only of such strings is marked too.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from itertools import groupby
from operator import add
from typing import Any

from jinja2 import Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from chatapp.prompts.thinking import CLOSER, OPENER
from chatapp.safetext import well_formed

_BEGIN, _END = "\udc00", "\udc01"
_MARKED = re.compile(f"{_BEGIN}([^{_BEGIN}{_END}]*){_END}")
_SEARCHES = ("split", "rsplit", "partition", "rpartition", "startswith", "endswith", "find", "rfind", "replace")


class _Trusted(str):
    """A string in which no character came from the messages, tools or variables."""


def unmarked(text: str) -> str:
    return text.replace(_BEGIN, "").replace(_END, "")


def split_marked(output: str) -> list[str]:
    """Split a template's output into text at even indexes and marked control tokens at odd ones."""
    return [well_formed(unmarked(part)) for part in _MARKED.split(output)]


class AuthorEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("%")

    def __init__(self, spellings: str, **options: Any) -> None:
        """`spellings` is a regular expression for the vocabulary's control tokens."""
        super().__init__(optimized=False, **options)
        spelling = re.compile(spellings)
        self.trust = lru_cache(maxsize=4096)(
            lambda text: _Trusted(spelling.sub(rf"{_BEGIN}\g<0>{_END}", unmarked(text)))
        )
        self.filters |= {
            name: self._tracking(self.filters[name])
            for name in ("upper", "lower", "capitalize", "title", "trim", "format")
        }
        # No template can name these, as a name cannot hold a space.
        self.filters |= {"trusted literal": self.trust, "trusted sum": self._sum, "trusted join": self._join}

    def from_tree(self, tree: nodes.Template) -> Template:
        return self.from_string(_TrackLiterals().visit(tree).set_environment(self))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = super().call(context, function, *args, **kwargs)
        # The sandbox wraps str.format.
        receiver = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        return self._derived(result, receiver, *args, *kwargs.values()) if isinstance(receiver, str) else result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self._derived(left % right, left, *(right if isinstance(right, tuple) else [right]))

    def _tracking(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self._derived(function(*args, **kwargs), *args, *kwargs.values())

    def _derived(self, result: Any, *sources: Any) -> Any:
        if type(result) not in (str, _Trusted):
            return result
        return self.trust(result) if all(type(source) is _Trusted for source in sources) else str(result)

    def _sum(self, operands: list[Any]) -> Any:
        return reduce(add, self._runs(operands))

    def _join(self, operands: list[Any]) -> str:
        runs = self._runs(operands)
        return runs[0] if len(runs) == 1 and type(runs[0]) is _Trusted else "".join(map(str, runs))

    def _runs(self, operands: list[Any]) -> list[Any]:
        """Join neighbouring trusted operands, so that a control token that they form together is marked."""
        runs: list[Any] = []
        for kind, group in groupby(operands, type):
            alike = list(group)
            runs += [self.trust("".join(alike))] if kind is _Trusted and len(alike) > 1 else alike
        return runs


class _TrackLiterals(NodeTransformer):
    """Sends every literal, sum, concatenation and output through the filters that track trusted strings."""

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:  # noqa: N802
        return _filtered(node, "trusted literal") if isinstance(node.value, str) else node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:  # noqa: N802
        return self.visit_Const(nodes.Const(node.data, lineno=node.lineno))

    def visit_Add(self, node: nodes.Expr) -> nodes.Expr:  # noqa: N802
        operands = []
        while isinstance(node, nodes.Add):
            operands.append(node.right)
            node = node.left
        return self._combined([node, *reversed(operands)], "trusted sum")

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:  # noqa: N802
        return self._combined(node.nodes, "trusted join")

    def visit_Output(self, node: nodes.Output) -> nodes.Output:  # noqa: N802
        return nodes.Output([self._combined(node.nodes, "trusted join")], lineno=node.lineno) if node.nodes else node

    # Templates search earlier replies for thinking tags. Those are unmarked, so the tag sought must stay unmarked too.

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:  # noqa: N802
        sought = node.expr
        self.generic_visit(node)
        if node.ops[0].op in ("in", "notin") and _is_thinking_tag(sought):
            node.expr = sought
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Expr:  # noqa: N802
        sought = node.args[0] if node.args else None
        self.generic_visit(node)
        if isinstance(node.node, nodes.Getattr) and node.node.attr in _SEARCHES and sought and _is_thinking_tag(sought):
            node.args[0] = sought
        return node

    def _combined(self, operands: Iterable[nodes.Expr], name: str) -> nodes.Expr:
        visited = [self.visit(operand) for operand in operands]
        return _filtered(nodes.List(visited, lineno=visited[-1].lineno), name)


def _filtered(node: nodes.Expr, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _is_thinking_tag(node: nodes.Expr) -> bool:
    return isinstance(node, nodes.Const) and node.value in (OPENER, CLOSER)
