"""Makes a command's flags from its settings class, so that each flag is defined once."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import typer
from pydantic.fields import FieldInfo

from lookonce.settings.areas import Areas
from lookonce.settings.schema import Settings
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.training.recipe import DATA_HELP

S = TypeVar("S", bound=Settings)
Command = Callable[..., None]
DataFlag = Annotated[Path, typer.Option("--data", metavar="PATH", help=DATA_HELP)]
TrainingSplitFlag = Annotated[str | None, typer.Option("--split", metavar="NAME", help="Default: the one that trains.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]

_ONLY_IN_A_CONFIG = (*Areas.model_fields, "alerts")
_CONFIG = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings. Flags override it.")]


class Given(NamedTuple):
    """The flags and the config file, for a command that reads its settings again."""

    flags: dict[str, Any]
    config: Path | None

    def read(self, schema: type[S]) -> S:
        return schema.combine(self.flags, self.config, flags=True)


def with_settings(
    schema: type[Settings], arguments: Collection[str] = (), leave_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """The decorated function takes the settings first, then any flags of its own, and perhaps `given`."""

    def decorate(command: Command) -> Command:
        fields = {
            name: field for name, field in schema.model_fields.items() if name not in (*leave_out, *_ONLY_IN_A_CONFIG)
        }

        def parse_and_run(config: Path | None, **values: Any) -> None:
            given = Given({name: value for name in fields if (value := values.pop(name)) != []}, config)
            command(given.read(schema), **values, **({"given": given} if "given" in declared else {}))

        declared = inspect.signature(command).parameters
        own = [parameter for parameter in list(declared.values())[1:] if parameter.name != "given"]
        annotations = {name: _annotation(name, field, name in arguments) for name, field in fields.items()}
        parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own] + [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in {"config": _CONFIG, **annotations}.items()
        ]
        parse_and_run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parse_and_run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return parse_and_run

    return decorate


def _annotation(name: str, field: FieldInfo, is_argument: bool) -> Any:
    """Values stay text here: the schema converts and checks them, as it does a config file's."""
    if is_argument:
        kind = list[str] if name == "sources" else str
        return Annotated[kind | None, typer.Argument(metavar=field.title, help=field.description, show_default=False)]
    flag = flag_for(name)
    if field.annotation in (bool, bool | None):
        return Annotated[
            bool | None, typer.Option(f"{flag}/--no-{flag[2:]}", help=field.description, show_default=False)
        ]
    default = "" if field.is_required() or field.default in (None, ()) else f" Default: {field.default}."
    return Annotated[str | None, typer.Option(flag, metavar=field.title, help=f"{field.description}{default}")]
