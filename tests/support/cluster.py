"""A real `dask scheduler` and `dask worker`s, on loopback only."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
from support.faults import TESTS, until

LOOPBACK = "127.0.0.1"
_QUIET = ("--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0")


class Dask:
    def __init__(self, folder, *, protocol="tcp", first_on_path=None):
        self.folder, self.protocol, self.processes = folder, protocol, []
        self._first_on_path = first_on_path

    def __enter__(self):
        file = self.folder / "scheduler.json"
        options = ("--port", "0", "--scheduler-file", file)
        self.scheduler = self._start("scheduler", *options, first_on_path=self._first_on_path)
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *error):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()

    def worker(self, *, first_on_path=None, threads=1):
        """Returns once the scheduler has it. Its libraries start with two threads."""
        options = ("--no-nanny", "--nthreads", threads, "--local-directory", self.folder)
        worker = self._start("worker", self.address, *options, first_on_path=first_on_path)
        until(lambda: "Registered to" in self.log(worker))
        return worker

    def log(self, process):
        return (self.folder / f"{self.processes.index(process)}.log").read_text()

    def ask(self, question):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            return question(client)

    def parcels(self):
        """The names of what riskglass has on the scheduler and on any worker."""

        def held(client):
            kept = client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
            lent = client.run(lambda dask_worker: [*dask_worker.plugins], on_error="ignore")
            return {name for names in (kept, *lent.values()) for name in names}

        return {name for name in self.ask(held) if name.startswith("riskglass")}

    def listening_on(self):
        sockets = (each for process in self.processes for each in process.net_connections())
        return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}

    def _start(self, *arguments, first_on_path=None):
        path = filter(None, [first_on_path, TESTS, os.environ.get("PYTHONPATH")])
        environment = {
            "PYTHONPATH": os.pathsep.join(map(str, path)),
            "OMP_NUM_THREADS": "2",
            "OPENBLAS_NUM_THREADS": "2",
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "30s",
        }
        command = ["-m", "dask", *arguments, *_QUIET, "--protocol", self.protocol]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = psutil.Popen(
                [sys.executable, *map(str, command)],
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                env=os.environ | environment,
            )
        self.processes.append(process)
        return process
