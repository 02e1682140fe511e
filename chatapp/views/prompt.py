"""Shows exactly what a model was given."""

from rich.style import Style
from rich.text import Text

from chatapp.chat.reply import GivenPrompt, Usage
from chatapp.safetext import visible
from chatapp.views.palette import Palette
from chatapp.views.wording import counted, left_out


def prompt_title(usage: Usage) -> str:
    parts = [counted(usage.prompt, "token")]
    parts += [f"{usage.cached:,} cached, up to ▸"] if usage.cached else []
    parts += [f"{counted(usage.dropped_turns, 'turn')} left out"] if usage.dropped_turns else []
    return " · ".join(parts)


def prompt_lines(prompt: GivenPrompt, start: str, usage: Usage, palette: Palette) -> list[Text]:
    """Control tokens stand out, the cached part is muted and ends at a mark, and the reply start is underlined."""
    text = Text(visible(prompt.text + start))
    text.stylize(palette.muted, 0, prompt.cached)
    text.stylize(palette.accent + Style(underline=True), len(prompt.text))
    for begin, end in prompt.controls:
        text.stylize(palette.control, begin, end)
    if prompt.cached:
        cached, fresh = text[: prompt.cached], text[prompt.cached :]
        text = Text.assemble(cached, ("▸", palette.accent), fresh)
    notice = [Text(left_out(usage.dropped_turns), palette.error)] if usage.dropped_turns else []
    return [*notice, *text.split(allow_blank=True)]
