import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import dask.config
import numpy as np
import pytest
from distributed.comm.tcp import TCPConnector
from support import tasks
from support.clinic import clinic
from support.cluster import LOOPBACK, Dask
from support.faults import contents, python, until
from support.models import equal_weights, random_model, random_patients

import riskglass
from riskglass.cli.app import main
from riskglass.core.errors import InputError
from riskglass.execution.cluster import connected
from riskglass.execution.workers import Workers
from riskglass.explain.shapley import shapley_values


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.pair = cluster.worker(), cluster.worker(threads=2)
        yield cluster


@pytest.fixture
def empty(tmp_path):
    with Dask(tmp_path) as cluster:
        yield cluster


@contextmanager
def on(cluster, shared=None, **how):
    with (
        connected(cluster.address, resident=shared, **how) as connection,
        Workers(cluster=connection) as workers,
    ):
        yield workers


def impatient():
    return dask.config.set({"distributed.comm.timeouts.connect": "1s"})


def impatient_for_workers():
    """Connecting keeps its full time, which a busy machine needs."""
    return patch("riskglass.execution.cluster._patience", return_value=1)


def refusal(address, **how):
    with pytest.raises(InputError) as caught, connected(address, **how):
        pass
    return str(caught.value)


@pytest.mark.parametrize("stalled", [False, True])
def test_an_address_without_a_scheduler_is_refused(stalled, monkeypatch):
    if stalled:  # As the last try may be, on a busy machine.
        monkeypatch.setattr(TCPConnector, "connect", lambda *_, **__: asyncio.sleep(600))
    with socket.socket() as reserved, impatient():
        reserved.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{reserved.getsockname()[1]}"
        said = refusal(address)
    assert said.startswith(f"Could not reach a Dask scheduler at {address}: ")
    assert ": no answer came in time. Check" in said or (not stalled and "refused" in said)


def test_what_is_no_address_is_refused():
    assert refusal(" ").startswith("Give `scheduler` an address")
    assert refusal("nonsense://").startswith("Could not reach a Dask scheduler at nonsense://")


def test_a_missing_extra_and_an_outside_engine_are_refused(monkeypatch):
    assert refusal("nonsense://", learners=["ridge", "h2o"]).startswith("H2O AutoML cannot run on")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in refusal("nonsense://")


@pytest.mark.slow
def test_the_cohort_goes_once_to_each_worker_also_to_one_that_joins(cluster, tmp_path):
    assert cluster.listening_on() == {LOOPBACK}
    cohort, other, news = tasks.Counted(tmp_path / "cohort"), tasks.Counted(tmp_path / "other"), []
    with on(cluster, cohort, progress=lambda said, *_: news.append(said)) as workers:
        found = workers.map(tasks.meet, cohort, [2] * 12)
        for _ in range(2):
            workers.map(tasks.meet, other, [2] * 12)
        late = cluster.worker()
        found += workers.map(tasks.meet, cohort, [3] * 18)
        assert len(cluster.parcels()) == 2
        assert workers.map(tasks.plus, 5, [1, 2]) == [6, 7]
        assert len(cluster.parcels()) == 2
    until(lambda: not cluster.parcels())
    late.kill()
    assert cohort.arrivals == sorted(worker.pid for worker in (*cluster.pair, late))
    assert other.arrivals == sorted(worker.pid for worker in cluster.pair)
    assert cohort.packed == other.packed == 1
    name = re.search(r"Starting Worker plugin (riskglass-\w+)", cluster.log(late))[0]
    assert [cluster.log(worker).count(name) for worker in (*cluster.pair, late)] == [1, 1, 1]
    assert all(threads == {1} for _, threads in found)
    assert news[0].startswith("Using 2 Dask workers. Each runs one task at a time")


@pytest.mark.slow
def test_a_cluster_gives_one_machines_results_although_a_worker_is_killed(cluster, tmp_path):
    doomed, patients = cluster.worker(), clinic(300)
    variants = [{"name": "Without BMI", "exclude": ["bmi"], "search": {"learners": ["ridge"]}}]
    settings = {
        "learners": ["ridge", "lightgbm", "xgboost"],
        "search": {"ensemble": "best"},
        "effort": "quick",
        "validation": {"folds": 3, "instability": 2},
        "variants": variants,
        "jobs": 1,
    }

    def busy(client):
        workers = client.run(os.getpid)
        return any(keys and workers[at] == doomed.pid for at, keys in client.processing().items())

    def kill_at_work(stage, done, total):
        if stage.startswith("Fitting and") and doomed.poll() is None and cluster.ask(busy):
            doomed.kill()
            doomed.wait()

    def lent():
        return cluster.log(cluster.pair[0]).count("Starting Worker plugin riskglass")

    before = lent()
    there = riskglass.fit(
        patients, "ill", scheduler=cluster.address, progress=kill_at_work, **settings
    )
    here = riskglass.fit(patients, "ill", **settings)
    assert doomed.returncode == -signal.SIGKILL
    assert there.risk_model.model_dump_json() == here.risk_model.model_dump_json()
    assert there.card.model_dump_json() == here.card.model_dump_json()
    assert there.development.leaderboard == here.development.leaderboard
    assert (
        there.results.development.stability.model_dump_json()
        == here.results.development.stability.model_dump_json()
    )
    assert np.array_equal(there.explanation.contributions, here.explanation.contributions)
    assert np.array_equal(*(run.variants[0].development.held_out.risk for run in (there, here)))
    # The sample, the model to explain and the variant's sample.
    assert lent() - before == 3
    until(lambda: not cluster.parcels())


@pytest.mark.slow
def test_sampled_shapley_values_are_the_same_on_a_cluster(cluster):
    model = random_model()
    patients = random_patients(model.variables, 9)
    how = {"background": equal_weights(random_patients(model.variables, 5, seed=1)), "seed": 4}
    here = shapley_values(model, patients, exact_up_to=2, jobs=1, **how)
    with connected(cluster.address) as connection:
        there = shapley_values(model, patients, exact_up_to=2, cluster=connection, **how)
        assert cluster.parcels()
    assert not there.exact
    assert np.array_equal(there.contributions, here.contributions)
    assert np.array_equal(there.standard_errors, here.standard_errors)


@pytest.mark.slow
def test_the_commands_take_a_scheduler(cluster, tmp_path, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["riskglass", *map(str, arguments)])
        with pytest.raises(SystemExit) as left:
            main()
        return left.value.code, "Dask workers" in capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    clinic(200).to_csv("p.csv", index=False)
    there = ("--scheduler", cluster.address)
    fit = ("fit", "p.csv", "--outcome", "ill", "--learners", "ridge", "--effort", "quick")
    assert command(*fit, "--out", "run", *there) == (0, True)
    explain = ("explain", "run", "p.csv", "--no-figures", "--jobs", 1, "--out")
    assert command(*explain, "here") == (0, False)
    assert command(*explain, "there", *there) == (0, True)
    assert contents(tmp_path / "there")["shap.csv"] == contents(tmp_path / "here")["shap.csv"]
    assert {path.name for path in tmp_path.iterdir()} == {"p.csv", "run", "here", "there"}


@pytest.mark.slow
def test_after_a_deadline_the_rest_is_done_here(cluster, tmp_path):
    with on(cluster, 1) as workers:
        with pytest.raises(TimeoutError):
            workers.map(tasks.wait_for, 1, [tmp_path / "go"] * 9, deadline=time.monotonic() + 0.3)
        assert workers.map(lambda *_: os.getpid(), 1, [0]) == [os.getpid()]
    until(lambda: not cluster.parcels())
    (tmp_path / "go").touch()


@pytest.mark.slow
def test_the_cohort_is_released_after_an_error_and_after_a_kill(cluster):
    with pytest.raises(KeyError, match="Hildegard"), on(cluster, 1) as workers:
        workers.map(tasks.raises, 1, ["Hildegard"])
    assert not any("Hildegard" in cluster.log(process) for process in cluster.processes)
    until(lambda: not cluster.parcels())
    script = f"""
import os
from support import tasks
from riskglass.execution.cluster import connected
with connected({cluster.address!r}) as cluster:
    list(cluster.run(tasks.kill, None, [os.getpid()]))
"""
    assert python("-c", script)[0] == -signal.SIGKILL
    until(lambda: not cluster.parcels())


@pytest.mark.slow
def test_workers_that_are_absent_or_unlike_this_machine_are_refused(empty, tmp_path):
    with impatient_for_workers():
        assert f"Start some with `dask worker {empty.address}" in refusal(empty.address)
    older = tmp_path / "older" / "lightgbm-3.0.dist-info"
    older.mkdir(parents=True)
    (older / "METADATA").write_text("Name: lightgbm\nVersion: 3.0\n")
    alike = empty.worker()
    with on(empty, 1) as workers:
        empty.worker(first_on_path=older.parent)
        alike.kill()
        with pytest.raises(InputError, match=r"different result: it has lightgbm 3\.0 instead of"):
            workers.map(tasks.plus, 1, [1])
    assert "it has lightgbm 3.0 instead of" in refusal(empty.address)


@pytest.mark.slow
def test_a_scheduler_or_worker_without_riskglass_is_refused(tmp_path):
    (bare := tmp_path / "bare").mkdir()
    (bare / "riskglass.py").write_text("raise ImportError('No module riskglass')")
    with Dask(tmp_path, first_on_path=bare) as cluster:
        cluster.worker()
        assert re.search(
            r"scheduler at .* cannot run riskglass: .*No mod", refusal(cluster.address)
        )
        cluster.worker(first_on_path=bare)
        assert re.search(r"worker at .* cannot run riskglass: .*No mod", refusal(cluster.address))


@pytest.mark.slow
def test_losing_every_worker_or_the_scheduler_ends_the_work(empty):
    empty.worker()
    with (
        on(empty) as workers,
        impatient_for_workers(),
        pytest.raises(InputError, match="has had no workers"),
    ):
        workers.map(tasks.kill, 1, [0])
    empty.worker()
    script = f"""
from support import tasks
from riskglass.cli.terminal import one_clear_message
from riskglass.execution.cluster import connected
with one_clear_message(), connected({empty.address!r}) as cluster:
    list(cluster.run(tasks.kill, None, [{empty.scheduler.pid}]))
"""
    lost = f"The connection to the Dask scheduler at {empty.address} was lost."
    assert python("-c", script) == (2, f"Error: {lost} Check that it is running.\n")


@pytest.mark.slow
def test_a_task_that_kills_its_workers_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with Dask(tmp_path) as cluster:
        cluster.worker()
        with on(cluster) as workers, pytest.raises(InputError, match="worker --memory-limit"):
            workers.map(tasks.kill, 1, [0])


@pytest.mark.slow
def test_tls_is_taken_from_dasks_settings(tmp_path, monkeypatch):
    certificate, key = tmp_path / "cluster.pem", tmp_path / "cluster.key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"REQUIRE_ENCRYPTION": True, "TLS__CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": certificate, f"TLS__{role}__KEY": key}
    for name, value in settings.items():
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__{name}", str(value))
    script = """
import sys
from support import tasks
from riskglass.execution.cluster import connected
with connected(sys.argv[1]) as cluster:
    print(*cluster.run(tasks.plus, 40, [2]), file=sys.stderr)
"""
    with Dask(tmp_path, protocol="tls") as cluster:
        cluster.worker()
        assert cluster.address.startswith("tls://")
        assert python("-c", script, cluster.address) == (0, "(0, 42)\n")
        status, said = python("-c", script, cluster.address.replace("tls", "tcp"))
        assert "encryption required" in said.splitlines()[-1]
        assert status == 1
        # This process read Dask's settings before there was a certificate.
        with impatient():
            for address in (cluster.address, cluster.address.replace("tls", "tcp")):
                assert "the same TLS settings" in refusal(address)
