"""Setting up auto-sklearn, with a shell script in place of micromamba."""

import sys

import pytest

from riskglass.core.errors import InputError
from riskglass.model.engines.installation import interpreter
from riskglass.study.setup import set_up_autosklearn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="auto-sklearn runs only on Linux")


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """Its argument is what the Python that it makes will do."""
    monkeypatch.setenv("RISKGLASS_ENGINES", str(tmp_path / "engines"))
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(python):
        script = tmp_path / "micromamba"
        script.write_text(
            '#!/bin/sh\nPATH=/bin:/usr/bin\nmkdir -p "$4/bin"\n'
            f'printf \'#!/bin/sh\\n{python}\' >"$4/bin/python"\nchmod +x "$4/bin/python"\n'
        )
        script.chmod(0o700)

    return write


def test_without_an_installer_it_says_which_to_get(installer):
    with pytest.raises(InputError, match="needs micromamba, mamba or conda"):
        set_up_autosklearn()


def test_a_failed_set_up_does_not_count_and_a_finished_one_is_kept(installer):
    installer("echo No space left >&2; exit 1")
    with pytest.raises(InputError, match=r"(?s)Installing auto-sklearn failed.*No space left"):
        set_up_autosklearn()
    with pytest.raises(InputError, match="run `riskglass setup autosklearn`"):
        interpreter("autosklearn")
    installer("exit 0")
    folder = set_up_autosklearn()
    assert interpreter("autosklearn") == folder / "bin" / "python"
    installer("exit 1")
    assert set_up_autosklearn() == folder
    with pytest.raises(InputError, match="failed"):
        set_up_autosklearn(overwrite=True)
