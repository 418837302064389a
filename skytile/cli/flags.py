"""Turns declared options into a command's flags, and lists them under their headings in `--help`."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from skytile_edge.declaration import Option

Command = Callable[..., None]
BundlePath = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="builtin:colour, builtin:warm or builtin:thermal; a bundle; or a .onnx or .pt."
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace earlier results.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def with_flags(*groups: Mapping[str, Option]) -> Callable[[Command], Command]:
    """For a command that ends in `**options`. It gets those that the user set, and no others."""
    declared = {name: each for group in groups for name, each in group.items()}

    def decorate(command: Command) -> Command:
        own = [each for each in signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]

        @wraps(command)
        def call(**values: Any) -> None:
            for name, each in declared.items():
                if values[name] in (None, [], each.default):
                    del values[name]
            command(**values)

        parameters = [*own, *map(_parameter, declared.values())]
        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return decorate


def _parameter(option: Option) -> Parameter:
    flag = typer.Option(
        f" /{option.flag}" if option.default is True else option.flag,
        help=f"{option.help} Repeatable." if option.repeats else option.help,
        metavar=option.metavar or "|".join(option.choices) or None,
        show_default=option.kind is not bool and bool(option.default),
        rich_help_panel=None if option.everyday else option.heading,
    )
    kind: Any = list[str] if option.repeats else option.kind
    default = None if option.repeats else option.default
    return Parameter(
        option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, flag]
    )


class GroupedCommand(TyperCommand):
    """Typer shows headings only through rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            heading = getattr(each, "rich_help_panel", None) or f"{each.param_type_name.title()}s"
            if record := each.get_help_record(ctx):
                sections.setdefault(heading, []).append((record[0].removeprefix(" / "), record[1]))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
