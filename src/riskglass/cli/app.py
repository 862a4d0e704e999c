"""The `riskglass` command. Commands import the API only when they run, so --help is instant."""

import io
import sys
from typing import Annotated

import typer

from riskglass.cli.demo import demo
from riskglass.cli.derive import derive
from riskglass.cli.explain import explain
from riskglass.cli.fit import fit
from riskglass.cli.help import Commands
from riskglass.cli.importing import import_equation
from riskglass.cli.inspect import inspect
from riskglass.cli.monitor import monitor
from riskglass.cli.predict import predict
from riskglass.cli.registry import registry
from riskglass.cli.samplesize import samplesize
from riskglass.cli.serve import serve
from riskglass.cli.setup import setup
from riskglass.cli.study import study
from riskglass.cli.terminal import console, one_clear_message
from riskglass.cli.validate import validate
from riskglass.core.collector import collect_less_often
from riskglass.version import __version__

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would print patients' values.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        console.print(f"riskglass {__version__}")
        raise typer.Exit


@app.callback()
def riskglass(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn a patient table into a calibrated, validated and explained risk model.

    New here? Run `riskglass demo`, then open the report that it writes.
    """


app.command()(demo)
app.command()(inspect)
app.command()(fit)
app.command("import")(import_equation)
app.command()(predict)
app.command()(explain)
app.command()(validate)
app.command()(monitor)
app.add_typer(registry, name="registry")
app.command()(study)
app.command()(derive)
app.command()(serve)
app.command()(samplesize)
app.command()(setup)


def main() -> None:
    collect_less_often()
    for stream in (sys.stdout, sys.stderr):
        # Windows gives a file or a pipe its code page, which has no minus sign and few alphabets.
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    with one_clear_message():
        app(prog_name="riskglass")
