import pytest
from typer.testing import CliRunner

from riskglass.cli.app import app


@pytest.mark.parametrize("command", ["", "fit", "serve", "registry", "registry tend"])
def test_a_flag_is_not_shown_as_taking_a_value(command):
    shown = CliRunner().invoke(app, [*command.split(), "--help"]).output
    assert "--help" in shown
    assert "bool" not in shown
