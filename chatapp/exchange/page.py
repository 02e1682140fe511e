"""A chat as one HTML page with no script: each token coloured by its probability, its alternatives on hover."""

import html
import json
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from msgspec.structs import replace

from chatapp.chat.alignment import reply_ends, unhealed_start
from chatapp.chat.openai import other_keys
from chatapp.chat.reply import Reply, Token
from chatapp.chat.tree import Chat, Message
from chatapp.safetext import visible
from chatapp.store.packing import streamed
from chatapp.tokens import label
from chatapp.views.figures import bar, percent, probability, summary
from chatapp.views.palette import BANDS, band

_CLASSES = ("rare", "unsure", "likely", "sure")  # one for each band of probability
_STYLE = """
:root { color-scheme: light dark; --page: #f6f5f1; --card: #fff; --ink: #1f2430; --dim: #626a7a; --line: #dfddd5;
  --you: #e9ecf7; --accent: #4656c9; --mono: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }
@media (prefers-color-scheme: dark) {
  :root { --page: #14161d; --card: #1c1f29; --ink: #e3e6ef; --dim: #98a0b3; --line: #2f3443; --you: #242a44;
    --accent: #9daaff } }
body { max-width: 46rem; margin: 0 auto; padding: 3rem 1.25rem 16rem; background: var(--page); color: var(--ink);
  font: 1rem/1.75 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.75rem; line-height: 1.25; letter-spacing: -.01em }
header p, footer { margin: .5rem 0 0; color: var(--dim); font-size: .8125rem }
header { margin-bottom: 2rem }
header span { margin-right: .5rem; padding: .15rem .4rem; color: var(--ink); white-space: nowrap }
article { margin: 1rem 0; padding: .9rem 1.25rem 1rem; border: 1px solid var(--line); border-radius: .75rem;
  background: var(--card) }
article.user { border-color: transparent; background: var(--you) }
article.system, article.tool { border-style: dashed; background: none }
h2 { display: flex; justify-content: space-between; margin: 0 0 .25rem; color: var(--accent); font-size: .75rem;
  letter-spacing: .08em; text-transform: uppercase }
h2 small { color: var(--dim); font: inherit; font-weight: 400 }
.text { white-space: pre-wrap; tab-size: 4 }
.tokens, pre { margin: 0; font: .9rem/1.9 var(--mono); white-space: pre-wrap }
.typed { color: var(--dim); font-style: italic }
.sure, .likely, .unsure, .rare { border-radius: .2rem; background: rgb(var(--tint) / .22); text-underline-offset: .3em }
.sure { --tint: 40 170 150; background: rgb(var(--tint) / .09) }
.likely { --tint: 215 185 30; text-decoration: underline dotted 1px }
.unsure { --tint: 245 130 25; text-decoration: underline solid 1px }
.rare { --tint: 235 50 95; text-decoration: underline wavy 1px; font-weight: 700 }
[data-top] { position: relative; cursor: default }
[data-top]:hover, [data-top]:focus { outline: 2px solid var(--accent) }
[data-top]:hover::after, main:not(:has([data-top]:hover)) [data-top]:focus::after { content: attr(data-top);
  position: absolute; z-index: 1; top: calc(100% + .5rem); left: 0; padding: .7rem .9rem; border-radius: .6rem;
  border: 1px solid var(--line); background: var(--card); box-shadow: 0 .5rem 2rem #0004; color: var(--ink);
  font: 400 .78rem/1.55 var(--mono); white-space: pre; pointer-events: none }
@media (max-width: 80rem) { [data-top]::after { position: fixed !important; inset: auto 1rem 1rem auto !important } }
"""


def page(chat: Chat, messages: list[Message]) -> Iterator[str]:
    title = _escaped(chat.title) or "Untitled"
    models = dict.fromkeys(message.reply.model for message in messages if message.reply and message.reply.model)
    about = _escaped(" · ".join([f"{datetime.fromtimestamp(chat.created):%Y-%m-%d %H:%M}", *models]))
    legend = ""
    if any(message.reply and message.reply.tokens for message in messages):
        bands = zip(_CLASSES, pairwise((0, *BANDS, 1)), strict=True)
        swatches = " ".join(f'<span class="{name}">{low * 100:.0f}–{high:.0%}</span>' for name, (low, high) in bands)
        legend = f"<p>{swatches} Point at a token for its alternatives.</p>"
    yield f"""<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}</style>
</head>
<body>
<header><h1>{title}</h1><p>{about}</p>{legend}</header>
<main>
"""
    yield from (f"{_article(chat, message)}\n" for message in messages)
    yield "</main>\n</body>\n</html>\n"


def _escaped(text: str) -> str:
    return html.escape(visible(text.replace("\r", "")))


def _article(chat: Chat, message: Message) -> str:
    siblings, branch = chat.children(message.parent), ""
    if len(siblings) > 1 and message in siblings:
        branch = f"<small>branch {siblings.index(message) + 1} of {len(siblings)}</small>"
    if message.reply and (message.reply.tokens or message.reply.typed):
        body = f'<div class="text tokens">{"".join(_spans(message.content, message.reply))}</div>'
    else:
        body = f'<div class="text" dir="auto">{_escaped(message.content)}</div>'
    if others := other_keys(message):
        body += f"<pre>{_escaped(json.dumps(others, ensure_ascii=False, indent=2))}</pre>"
    if message.reply:
        body += f"<footer>{_escaped(' · '.join(filter(None, (summary(message.reply), message.reply.error))))}</footer>"
    role = _escaped(message.role)
    return f'<article class="{role}"><h2>{role}{branch}</h2>{body}</article>'


def _spans(content: str, reply: Reply) -> Iterator[str]:
    """The content, exactly, in spans. Tokens that share a character share a span; what no token spells stays plain."""
    start = unhealed_start(reply.start, reply.healing)
    typed, generated = [*streamed(reply.typed)] or [Token(None, start.encode())], [*streamed(reply.tokens)]
    ends = reply_ends(content, replace(reply, typed=typed, tokens=generated))
    done, group = 0, []
    for place, (token, end) in enumerate(zip(typed + generated, ends, strict=True), 1):
        group.append(token)
        if (end := max(end, len(start)) if place == len(typed) else end) > done:
            is_typed = place <= len(typed) and token.logprob is None
            text = _escaped(content[done:end])
            yield f'<span class="typed">{text}</span>' if is_typed else _span(text, group)
            done, group = end, []
    yield _escaped(content[done:])


def _span(text: str, tokens: list[Token]) -> str:
    known = [chance for chance in map(probability, tokens) if chance is not None]
    top = _escaped("\n\n".join(map(_alternatives, tokens)))
    return f'<span class="{_CLASSES[band(min(known))] if known else ""}" tabindex="0" data-top="{top}">{text}</span>'


def _alternatives(token: Token) -> str:
    lines = ["token" if token.id is None else f"token {token.id}"]
    for row in token.top if any(other[:2] == token[:2] for other in token.top) else (*token.top, token):
        share = "" if (chance := probability(row)) is None else f"{percent(chance):>6} {bar(chance, 8):8} "
        lines.append(f"{'▸' if row[:2] == token[:2] else ' '}{share}{label(row.piece)[:24]}")
    return "\n".join(lines)
