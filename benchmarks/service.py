"""What a prediction over HTTP costs, and whether the service holds up while a fit runs.

    python benchmarks/service.py [MODEL]

It fits half of the demo table at quick effort, and serves that model or else MODEL on
loopback and times each kind of request in turn over one connection, with a bare client so that
the client's own cost does not flatter the ratio. Lastly 20 clients ask at once while the service
retrains. It exits with 1 if a prediction costs over three empty requests or any request fails.
"""

import json
import os
import platform
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import riskglass
from riskglass.study.demo import DEMO_STUDY
from riskglass.study.upkeep.starting import start_registry
from riskglass.web.service.shapes import example_of

ROUNDS, CLIENTS, LOAD_SECONDS, MOST_EACH = 5, 20, 8, 5000
TARGET = 3


class Client:
    def __init__(self, port, token):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=20)
        self.reader = self.socket.makefile("rb")
        self.token = token

    def request(self, path, body=None):
        content = b"" if body is None else json.dumps(body).encode()
        head = (
            f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {self.token}\r\n"
        )
        if body is not None:
            head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
        return f"{head}\r\n".encode() + content

    def send(self, request):
        """The answer's status and body, and the seconds that it took."""
        start, length = time.perf_counter(), 0
        self.socket.sendall(request)
        status = int(self.reader.readline().split()[1])
        while (line := self.reader.readline()).strip():
            if line.startswith(b"content-length:"):
                length = int(line[15:])
        return status, self.reader.read(length), time.perf_counter() - start


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-m", "riskglass", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (re.search(r":(\d+)/\?token=(\w+)", line) for line in server.stdout)
            link = next(filter(None, links))
            yield (lambda: Client(int(link[1]), link[2])), psutil.Process(server.pid)
        finally:
            server.send_signal(signal.SIGINT)


def costs(client, patient, server):
    """Each kind of request's median seconds, and the server's mean processor seconds.

    The kinds take turns, so that other load on the machine hits all alike.
    """
    unknown, many = patient | {next(iter(patient)): None}, {"patients": [patient] * 1000}
    kinds = {
        "Empty request (`/health`)": (client.request("/health"), 400),
        "One prediction": (client.request("/predict", {"patient": patient}), 200),
        "One prediction, a value missing": (client.request("/predict", {"patient": unknown}), 200),
        "One explanation": (client.request("/explain", {"patient": patient}), 20),
        "1,000 predictions": (client.request("/predict/batch", many), 3),
    }
    seconds, processor = {name: [] for name in kinds}, dict.fromkeys(kinds, 0.0)
    for _ in range(ROUNDS):
        for name, (request, count) in kinds.items():
            client.send(request)
            before = sum(server.cpu_times()[:2])
            for status, body, took in map(client.send, [request] * count):
                assert status < 300, body
                seconds[name].append(took)
            processor[name] += (sum(server.cpu_times()[:2]) - before) / (count * ROUNDS)
    return {name: (median(seconds[name]), processor[name]) for name in kinds}


def under_load(connect, patient, risk):
    """The seconds of each right answer, and the number of errors, for as long as the fit runs."""
    watcher = connect()
    progress = watcher.request("/versions/progress")
    patience = time.monotonic() + 120
    while b"Fitting" not in watcher.send(progress)[1]:
        assert time.monotonic() < patience, "the retraining never began to fit"
        time.sleep(0.05)
    end, fitting = time.monotonic() + LOAD_SECONDS, [True]

    def ask(_):
        client, answers = connect(), []
        request = client.request("/predict", {"patient": patient})
        while fitting and len(answers) < MOST_EACH:
            try:
                status, body, took = client.send(request)
            except (OSError, IndexError):
                return [*answers, None]
            answers.append(took if status == 200 and json.loads(body)["risk"] == risk else None)
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        asking = pool.map(ask, range(CLIENTS))
        try:
            while time.monotonic() < end and watcher.send(progress)[0] == 200:
                time.sleep(0.1)
        finally:
            fitting.clear()
        answers = [each for client in asking for each in client]
    return [took for took in answers if took is not None], answers.count(None)


def main(scratch, given):
    table = DEMO_STUDY.with_name("hba1c.csv")
    pd.read_csv(table).head(1000).to_csv(scratch / "first.csv", index=False)
    # Half of the table is left fresh, so that the service has something to retrain on.
    demo = riskglass.fit(scratch / "first.csv", "raised_hba1c", effort="quick").model
    start_registry(scratch / "registry", demo, trained_on=[scratch / "first.csv"])
    model = riskglass.load(given) if given else demo
    with serving(given or scratch / "registry") as (connect, server):
        taken = costs(connect(), example_of(model), server)
    patient = example_of(demo)
    with serving(scratch / "registry", "--watch", table) as (connect, _):
        right, errors = under_load(connect, patient, demo.risk(pd.DataFrame([patient])).item())

    members = "; ".join(member.name for member in model.risk_model.members)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"Model: {len(model.predictors)} predictors; {members}.\n")
    print("| Request | Median, ms | Times empty | Server's CPU, ms | Times empty |")
    print("|---|--:|--:|--:|--:|")
    empty = next(iter(taken.values()))
    for name, both in taken.items():
        pairs = zip(both, empty, strict=True)
        print(f"| {name} |", *(f"{1000 * own:.2f} | {own / base:.1f} |" for own, base in pairs))
    print("\n| Clients while a fit runs | Answers | Errors | Median, ms | 99th centile, ms |")
    middle, slow = 1000 * median(right), 1000 * quantiles(right, n=100)[-1]
    print("|--:|--:|--:|--:|--:|")
    print(f"| {CLIENTS} | {len(right):,} | {errors} | {middle:.1f} | {slow:.1f} |")
    return int(errors > 0 or taken["One prediction"][0] > TARGET * empty[0])


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(main(Path(folder), sys.argv[1] if len(sys.argv) > 1 else None))
