import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support.arrivals import fitted
from support.registries import challenge

from riskglass import InputError
from riskglass.study.upkeep.registry import DATABASE, Registry


@pytest.fixture
def registry(tmp_path):
    return Registry.create(tmp_path / "clinic", fitted(), by="test")


def statuses(registry):
    return [version.status for version in Registry(registry.folder).versions()]


def test_a_proposal_is_served_only_once_confirmed(registry):
    number = challenge(registry)
    assert (registry.current().number, registry.proposal().version) == (1, number)
    registry.confirm(number, by="A", reason="Read the report")
    assert registry.load().card.title == "Version 2"
    assert registry.proposal() is None
    last = registry.decisions()[-1]
    assert (last.action, last.previous, last.person) == ("promoted", 1, "A")


def test_rollbacks_go_back_one_promotion_at_a_time(registry):
    for _ in range(2):
        registry.confirm(challenge(registry), by="A")
    assert [registry.rollback(by="A").version for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="nothing to go back to"):
        registry.rollback(by="A")
    registry.rollback(3, by="A")
    assert statuses(registry) == ["retired", "retired", "serving"]


def test_a_version_that_did_not_earn_it_is_never_served(registry):
    challenge(registry)
    registry.decline(challenge(registry), by="A")
    registry.confirm(challenge(registry), by="A")
    challenge(registry)
    challenge(registry, better=False)
    assert registry.proposal().version == 5
    registry.rollback(by="A")
    assert statuses(registry) == [
        "serving", "superseded", "declined", "retired", "superseded", "not-better",
    ]  # fmt: skip
    for number in (2, 3, 5, 6):
        with pytest.raises(InputError, match="not 'proposed'"):
            registry.confirm(number, by="A")
        with pytest.raises(InputError, match="was served before"):
            registry.rollback(number, by="A")
    with pytest.raises(InputError, match=r"no version 9\. The last is 6"):
        registry.confirm(9, by="A")


def test_a_changed_file_is_not_promoted(registry):
    number = challenge(registry)
    fitted().save(registry.version(number).folder / "model.riskglass", overwrite=True)
    with pytest.raises(InputError, match="not the file that was kept as version 2"):
        registry.confirm(number, by="A")
    assert registry.current().number == 1


def test_a_newer_schema_a_damaged_database_and_a_plain_folder_are_refused(registry, tmp_path):
    with closing(sqlite3.connect(registry.folder / DATABASE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="schema 2, from a newer riskglass"):
        Registry(registry.folder)
    (registry.folder / DATABASE).write_text("not a database" * 20)
    with pytest.raises(InputError, match="restore it from a backup"):
        Registry(registry.folder)
    with pytest.raises(InputError, match="is not a registry"):
        Registry(tmp_path)


def test_one_run_at_a_time_but_people_need_not_wait(registry):
    number = challenge(registry)
    with registry.exclusively():
        with pytest.raises(InputError, match="Another run"), registry.exclusively():
            pass
        registry.confirm(number, by="A")
    assert registry.current().number == number


def test_a_lock_that_cannot_be_taken_is_not_blamed_on_another_run(registry):
    (registry.folder / "lock").mkdir()
    with pytest.raises(InputError, match="Could not use the registry"), registry.exclusively():
        pass


# The row is written and, with a cache of one page, reaches the file; then the process dies.
KILLED_WHILE_PROMOTING = """
import os, signal, sys
from riskglass.study.upkeep import registry

decide = registry._decide
def decide_and_die(database, *arguments):
    database.execute("PRAGMA cache_size = 1")
    decide(database, *arguments)
    os.kill(os.getpid(), signal.SIGKILL)

registry._decide = decide_and_die
registry.Registry(sys.argv[1]).confirm(2, by="A", reason="long " * 100_000)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_during_a_promotion_leaves_the_served_model_whole(registry):
    challenge(registry)
    before = (registry.folder / DATABASE).read_bytes()
    ended = subprocess.run([sys.executable, "-c", KILLED_WHILE_PROMOTING, registry.folder])
    assert ended.returncode == -signal.SIGKILL
    assert (registry.folder / DATABASE).read_bytes() != before
    assert statuses(registry) == ["serving", "proposed"]
    assert registry.load().card.title is None
    registry.confirm(2, by="A")
    assert registry.load().card.title == "Version 2"
