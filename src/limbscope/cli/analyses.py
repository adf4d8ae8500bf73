"""A command for each analysis, made from the model of its options."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from limbscope.analyses import Command
from limbscope.cli import terminal
from limbscope.core.errors import InputError
from limbscope.core.options import Options, nested_in, parts_of, usage_of
from limbscope.run.store import RESULTS, Output


def _parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> Any:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
    )


def _options(model: type[Options], prefix: str = "") -> Iterator[tuple[str, str, Any]]:
    """Yield each option's name, flag and type. Values stay text, which the model reads."""
    for name, field in model.model_fields.items():
        if nested := nested_in(field):
            yield from _options(nested, f"{name}.")
        elif (usage := usage_of(field)) != "-":
            words, parts = usage.removesuffix("...").split(), list(parts_of(field.annotation))
            flag = words.pop(0) if usage.startswith("--") else f"--{name.replace('_', '-')}"
            choices = [
                word for part in parts if get_origin(part) is Literal for word in get_args(part)
            ]
            kind: Any = bool if bool in parts and not words else str
            kind = list[str] if usage.endswith("...") else tuple[str, str] if words[1:] else kind
            usual = field.default if isinstance(field.default, str | int | float) else False
            text = f"{field.description}{f' [default: {usual}]' * (not isinstance(usual, bool))}"
            value = " ".join(words) or "|".join(choices) or (None if kind is bool else "VALUE")
            # A switch that is by default unstated, and not off, can be turned off too.
            both = f"{flag}/--not-{flag[2:]}" if kind is bool and field.default is None else flag
            declared = typer.Option(both, metavar=value, help=text, show_default=False)
            yield prefix + name, flag, Annotated[kind | None, declared]


def stated(model: type[Options], given: dict[str, Any]) -> Any:
    """Check options. A wrong one is wrong usage."""
    nested: dict[str, Any] = {}
    for name, value in given.items():
        outer, _, inner = name.partition(".")
        if value is not None and value != []:
            nested[outer] = nested.get(outer, {}) | {inner: value} if inner else value
    try:
        return model(**nested)
    except InputError as error:
        raise typer.BadParameter(terminal.worded(str(error))) from error


def command_of(command: Command) -> Callable[..., None]:
    """Make the function that typer reads a command's arguments and options from."""
    analysis, parameters = command.load(), []
    fields = analysis.takes.model_fields
    for word in command.arguments.split():
        name = "sources" if word.endswith("...") else word.lower()
        text = fields[name].description if name in fields else None
        kind = str if name in fields else list[Path]
        argument = typer.Argument(metavar=word.rstrip("."), help=text)
        parameters.append(_parameter(name, Annotated[kind, argument]))
    for name, flag, annotation in _options(analysis.takes):
        if name not in command.arguments.lower().split():
            parameters.append(_parameter(name.replace(".", "__"), annotation, None))
            names = name, name.rpartition(".")[2], flag[2:].replace("-", "_")
            terminal.FLAGS.update(dict.fromkeys(names, flag))

    def run(
        *,
        out: terminal.Out = RESULTS,
        no_report: terminal.NoReport = False,
        overwrite: terminal.Overwrite = False,
        jobs: terminal.Jobs = None,
        **given: Any,
    ) -> None:
        sources, output = given.pop("sources"), Output(out, not no_report, overwrite, jobs)
        options = stated(analysis.takes, {k.replace("__", "."): v for k, v in given.items()})
        with terminal.progress_bars() as progress:
            batch = analysis.run_files(sources, options, output, progress)
        terminal.finish(batch)

    parameters += list(inspect.signature(run).parameters.values())[:-1]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__doc__ = analysis.__doc__
    return run
