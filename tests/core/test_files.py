import errno

import pytest

from riskglass.core.errors import InputError
from riskglass.core.files import staged

HOLDS = ("report.html", "figures")


def write(folder, text, *, overwrite=False, then=None):
    with staged(folder, overwrite=overwrite, holds=HOLDS) as draft:
        draft.mkdir()
        (draft / "report.html").write_text(text)
        if then:
            raise then


def test_a_run_is_replaced_only_when_asked_and_then_wholly(tmp_path):
    write(tmp_path / "run", "first")
    (tmp_path / "run" / "figures").mkdir()
    with pytest.raises(InputError, match=r"already exists.*--overwrite"):
        write(tmp_path / "run", "second")
    write(tmp_path / "run", "third", overwrite=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "report.html"]
    assert (tmp_path / "run" / "report.html").read_text() == "third"


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left"), InputError),
    ],
)
def test_a_fault_leaves_the_earlier_run_whole_and_nothing_else(tmp_path, fault, raised):
    write(tmp_path / "run", "first")
    with pytest.raises(raised):
        write(tmp_path / "run", "second", overwrite=True, then=fault)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "report.html").read_text() == "first"


def test_a_folder_with_the_users_own_files_is_never_replaced(tmp_path):
    (tmp_path / "thesis.docx").write_text("years of work")
    with pytest.raises(InputError, match=r"thesis\.docx"):
        write(tmp_path, "new", overwrite=True)
    with pytest.raises(InputError, match="is a folder"), staged(tmp_path, overwrite=True):
        pass
    assert (tmp_path / "thesis.docx").read_text() == "years of work"


def test_an_empty_folder_is_used(tmp_path):
    write(tmp_path, "first")
    assert (tmp_path / "report.html").read_text() == "first"
