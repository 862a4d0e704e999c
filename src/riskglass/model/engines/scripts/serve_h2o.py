"""H2O AutoML, in a Java machine that listens on loopback only and asks for a password."""

import secrets
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from serving import serve

LOOPBACK = "127.0.0.1"
START_SECONDS = 300


def free_port() -> int:
    """A free port whose neighbour is free too: H2O takes both."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind((LOOPBACK, 0))
            port: int = first.getsockname()[1]
            with suppress(OSError, OverflowError):
                second.bind((LOOPBACK, port + 1))
                return port


def java_command(jar: Path, port: int) -> list[str]:
    here = str(Path.cwd())
    return [
        "java", "-Dsys.ai.h2o.telemetry.disabled=true", f"-Djava.io.tmpdir={here}",
        # H2O cuts up its work by the number of cores, and its sums depend on the cut.
        "-XX:ActiveProcessorCount=1", "-XX:-UsePerfData",
        "-jar", str(jar), "-nthreads", "1", "-name", secrets.token_hex(16),
        "-ip", LOOPBACK, "-web_ip", LOOPBACK, "-port", str(port), "-flatfile", "nodes",
        "-hash_login", "-login_conf", "login", "-disable_flow", "-allow_unsupported_java",
        "-ice_root", here, "-log_level", "WARN", "-notify_local", str(Path(here, "up")),
    ]  # fmt: skip


class H2O:
    def start(self) -> str:
        import h2o

        self.h2o: Any = h2o
        port, password = free_port(), secrets.token_hex(16)
        # A list of nodes that names only this one stops it from looking for others.
        Path("nodes").write_text(f"{LOOPBACK}:{port}\n")
        Path("login").write_text(f"riskglass: {password}\n")
        jar = Path(h2o.__file__).parent / "backend" / "bin" / "h2o.jar"
        java = subprocess.Popen(java_command(jar, port), stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + START_SECONDS
        while not Path("up").exists():
            if java.poll() is not None or time.monotonic() > deadline:
                said = Path("log").read_text(errors="replace").strip().splitlines()[-1:]
                raise RuntimeError(" ".join(["Java did not come up; OpenJDK 17 works.", *said]))
            time.sleep(0.05)
        h2o.connect(url=f"http://{LOOPBACK}:{port}", auth=("riskglass", password), verbose=False)
        h2o.no_progress()
        return str(h2o.__version__)

    def fit(self, *, models: int, seconds: int, deep_learning: bool, seed: int) -> str:
        from h2o.automl import H2OAutoML

        self.h2o.remove_all()
        with np.load("training.npz") as training:
            table = np.column_stack([training["values"], training["outcome"], training["fold"]])
        names = self.parse(table, last={"outcome": "enum", "fold": "numeric"})
        search = H2OAutoML(
            max_models=None if seconds else models,
            max_runtime_secs=seconds or None,
            seed=seed,
            sort_metric="logloss",
            stopping_metric="logloss",
            exclude_algos=None if deep_learning else ["DeepLearning"],
            verbosity=None,
        )
        search.train(names, "outcome", self.h2o.get_frame("patients"), fold_column="fold")
        if search.leader is None:
            raise RuntimeError("none of its models could be fitted")
        self.key = search.leader.model_id
        self.h2o.save_model(search.leader, str(Path.cwd()), force=True, filename="model")
        return str(self.key.split("_AutoML")[0])

    def load(self) -> None:
        self.h2o.remove_all()
        self.key = self.h2o.load_model(str(Path("model").resolve())).model_id

    def predict(self) -> None:
        self.parse(np.load("values.npy"), last={})
        # Unlike the client's methods, these calls answer when done and need no polling.
        self.h2o.api(
            f"POST /3/Predictions/models/{self.key}/frames/patients", {"predictions_frame": "risks"}
        )
        text = self.h2o.api("GET /3/DownloadDataset", {"frame_id": "risks", "hex_string": False})
        header, *lines = text.replace('"', "").splitlines()
        # Classes are named by number, and H2O may order them as text.
        classes = header.split(",")[1:]
        order = [classes.index(f"p{level}") + 1 for level in range(len(classes))]
        np.save("risks.npy", np.loadtxt(lines, delimiter=",", usecols=order, ndmin=2))
        self.h2o.remove("risks")

    def parse(self, table: Any, *, last: dict[str, str]) -> list[str]:
        """Make the frame "patients", leaving nothing for H2O to guess. Returns the predictors."""
        names = [f"x{place}" for place in range(table.shape[1] - len(last))]
        # Row numbers keep a row with every value missing from being skipped as blank.
        numbered = np.column_stack([np.arange(len(table)), table])
        np.savetxt("rows.csv", numbered, fmt="%.17g", delimiter=",")
        source = self.h2o.api("GET /3/ImportFiles", {"path": str(Path("rows.csv").resolve())})
        self.h2o.api(
            "POST /3/Parse",
            {
                "source_frames": [f'"{key}"' for key in source["destination_frames"]],
                "destination_frame": "patients",
                "parse_type": "CSV",
                "separator": ord(","),
                "check_header": -1,
                "number_columns": numbered.shape[1],
                "column_names": ["row", *names, *last],
                "column_types": ["numeric"] * (1 + len(names)) + [*last.values()],
                "chunk_size": 1 << 22,
                "delete_on_done": True,
                "blocking": True,
            },
        )
        return names


if __name__ == "__main__":
    serve(H2O())
