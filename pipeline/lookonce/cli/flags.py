"""Makes a command's flags from its settings class, so that each flag is defined once."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from lookonce.cli.registry import Command
from lookonce.settings.schema import Settings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.training.recipe import DATA_HELP

DataFlag = Annotated[Path, typer.Option("--data", metavar="PATH", help=DATA_HELP)]
TrainingSplitFlag = Annotated[str | None, typer.Option("--split", metavar="NAME", help="Default: the one that trains.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]

_WITHOUT_A_FLAG = ("masks", "alerts", "step")
_REPEATED_FLAGS = {"zones": "--zone", "lines": "--line"}  # each use adds one entry to its setting
_ConfigFlag = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings. Flags override it.")]


def with_settings(
    schema: type[Settings], arguments: Collection[str] = (), leave_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command `--config`, and a flag for each field of `schema` but those in `leave_out`.

    The fields in `arguments` become positional arguments instead. The decorated function takes the checked settings
    first, and then any flags of its own. A parameter named `settings_source` gets the `SettingsSource`.
    """
    skipped = {*leave_out, *_WITHOUT_A_FLAG}
    fields = {name: field for name, field in schema.model_fields.items() if name not in skipped}

    def decorate(command: Command) -> Command:
        own_parameters = dict(list(inspect.signature(command).parameters.items())[1:])
        wants_source = own_parameters.pop("settings_source", None) is not None

        def parse_and_run(config: Path | None, **values: Any) -> None:
            flags = {name: values[name] for name in fields if values[name] != []}  # [] is an absent list of arguments
            source = SettingsSource(flags, config)
            own_values = {name: values[name] for name in own_parameters}
            if wants_source:
                own_values["settings_source"] = source
            command(source.read(schema), **own_values)

        # Typer makes the flags from the function's signature.
        parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own_parameters.values()]
        parameters.append(_optional_parameter("config", _ConfigFlag))
        for name, field in fields.items():
            annotation = _argument_for(name, field) if name in arguments else _option_for(name, field)
            parameters.append(_optional_parameter(name, annotation))
        parse_and_run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parse_and_run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return parse_and_run

    return decorate


def _optional_parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _argument_for(name: str, field: FieldInfo) -> Any:
    kind = list[str] if name == "sources" else str
    return Annotated[kind | None, typer.Argument(metavar=field.title, help=field.description, show_default=False)]


def _option_for(name: str, field: FieldInfo) -> Any:
    """Return the annotation of a field's flag. Values stay text, and the schema converts them as it does a config's."""
    if name in _REPEATED_FLAGS:
        option = typer.Option(_REPEATED_FLAGS[name], metavar=field.title, help=field.description, show_default=False)
        return Annotated[list[str] | None, option]
    flag = flag_for(name)
    if field.annotation in (bool, bool | None):
        on_and_off = f"{flag}/--no-{flag.removeprefix('--')}"
        return Annotated[bool | None, typer.Option(on_and_off, help=field.description, show_default=False)]
    default = "" if field.is_required() or field.default in (None, ()) else f" Default: {field.default}."
    return Annotated[str | None, typer.Option(flag, metavar=field.title, help=f"{field.description}{default}")]
