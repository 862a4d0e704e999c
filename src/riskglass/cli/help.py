"""--help for people who do not program: no Python types, and names as the manual has them."""

from typing import Any

from typer.core import TyperArgument, TyperGroup


class Commands(TyperGroup):
    """A group that relabels its own options, and those of a command as it is chosen."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _relabelled(super().get_params(ctx))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        command = super().get_command(ctx, cmd_name)
        if command is not None:
            _relabelled(command.get_params(ctx))
        return command


def _relabelled(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if isinstance(parameter, TyperArgument):
            parameter.metavar = parameter.metavar or str(parameter.name).upper()
        elif parameter.is_flag:
            parameter.metavar = ""
    return parameters
