"""`chatapp models`: list, pull and rm."""

from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.output import notice, print_json, progress_bar, write
from chatapp.errors import UsageError
from chatapp.models.catalog.known import KnownModel, list_models, local_copy, remove_model
from chatapp.models.catalog.names import STARTER, parse_hub_name
from chatapp.models.locate import fetch_model, forget_model
from chatapp.models.progress import size_text
from chatapp.safetext import one_line


@click.group("models", invoke_without_command=True)
@click.pass_context
def models_command(context: click.Context) -> None:
    """List, download and delete models.

    \b
    Examples:
      chatapp models list
      chatapp models pull bartowski/Llama-3.2-3B-Instruct-GGUF
      chatapp models rm Llama-3.2-3B-Instruct-Q4_K_M
    """
    if context.invoked_subcommand is None:
        context.invoke(list_command)


@models_command.command("list")
@options.as_json
def list_command(as_json: bool) -> None:
    """List chatapp's models, and the GGUFs in the Hugging Face cache, Ollama and LM Studio.

    \b
    Examples:
      chatapp models list
      chatapp models list --json
    """
    models = list_models()
    if as_json:
        print_json([_as_json(model) for model in models])
    elif not models:
        notice(f"There are no models yet: `chatapp models pull {STARTER}` downloads the starter model.")
    else:
        rows = [("NAME", "SIZE", "SOURCE", "REPOSITORY")]
        rows += [(one_line(m.name), size_text(m.size), m.source, one_line(m.repository or "")) for m in models]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, size, source, repository in rows:
            write(f"{name:<{widths[0]}}  {size:>{widths[1]}}  {source:<{widths[2]}}  {repository}".rstrip() + "\n")


@models_command.command("pull")
@click.argument("name")
@options.as_json
def pull_command(name: str, as_json: bool) -> None:
    """Download user/repo[:quant] from Hugging Face, and print its name for -m.

    With no quantization, it takes Q4_K_M or the nearest. A repository of Llama safetensors is imported as Q8_0. An
    interrupted download resumes.

    \b
    Examples:
      chatapp models pull bartowski/Llama-3.2-3B-Instruct-GGUF
      chatapp models pull hf.co/unsloth/Qwen3-4B-GGUF:Q8_0
      chatapp models pull HuggingFaceTB/SmolLM2-135M-Instruct
    """
    hub_name = parse_hub_name(name)
    if hub_name is None:
        raise UsageError(f"{name!r} is not a Hugging Face repository: write user/repo or user/repo:quant.")
    if copy := local_copy(hub_name):
        notice(f"{hub_name} is already on this machine, at {copy.path}.")
    with progress_bar() as report:
        path = fetch_model(hub_name, report)
    model = next(model for model in list_models() if model.path.samefile(path))
    if as_json:
        print_json(_as_json(model))
    else:
        write(f"{model.name}\n")


@models_command.command("rm")
@click.argument("name")
@options.as_json
def rm_command(name: str, as_json: bool) -> None:
    """Delete a model that chatapp downloaded or imported, or an unfinished download.

    Files that belong to the Hugging Face cache, Ollama or LM Studio are never deleted.

    \b
    Examples:
      chatapp models rm Llama-3.2-3B-Instruct-Q4_K_M
      chatapp models rm unsloth/Qwen3-4B-GGUF:Q8_0
    """
    deleted = remove_model(name)
    forget_model(deleted[0])
    if as_json:
        print_json({"deleted": [str(path) for path in deleted]})
    else:
        for path in deleted:
            notice(f"Deleted {path}.")


def _as_json(model: KnownModel) -> dict[str, Any]:
    return {
        "name": model.name,
        "path": str(model.path),
        "size": model.size,
        "source": model.source,
        "repository": model.repository,
    }
