"""One peer on one table, in the peer's own environment. peers.py calls this.

    python run_peer.py PEER TRAIN.csv TEST.csv RISKS.csv

The AutoML systems get 60 seconds and two cores, and select on log loss. Runs on Python 3.9.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

SECONDS, CORES = 60, 2


def h2o_automl(x, y, new):
    os.environ["DO_NOT_TRACK"] = "1"
    import h2o
    from h2o.automl import H2OAutoML

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # A flat file that names only this node keeps H2O from looking for others on the network.
    Path("nodes").write_text(f"127.0.0.1:{port}\n")
    jar = Path(h2o.__file__).parent / "backend" / "bin" / "h2o.jar"
    local = ["-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", str(port), "-flatfile", "nodes"]
    local += ["-notify_local", str(Path("up").resolve())]
    server = subprocess.Popen(
        [
            "java",
            "-Dsys.ai.h2o.telemetry.disabled=true",
            "-jar",
            str(jar),
            *local,
            "-nthreads",
            str(CORES),
        ]
    )
    try:
        while not Path("up").exists() and server.poll() is None:
            time.sleep(0.1)
        h2o.connect(ip="127.0.0.1", port=port)
        train = h2o.H2OFrame(x.assign(outcome=y), na_strings=["", "nan"])
        train["outcome"] = train["outcome"].asfactor()
        search = H2OAutoML(
            max_runtime_secs=SECONDS, sort_metric="logloss", stopping_metric="logloss", seed=0
        )
        search.train(y="outcome", training_frame=train)
        return search.predict(h2o.H2OFrame(new, na_strings=["", "nan"])).as_data_frame()["p1"]
    finally:
        server.kill()


def autogluon(x, y, new):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(label="outcome", eval_metric="log_loss", path="models")
    predictor.fit(x.assign(outcome=y), presets="best_quality", time_limit=SECONDS, num_cpus=CORES)
    return predictor.predict_proba(new)[1]


def auto_sklearn(x, y, new):
    from autosklearn.classification import AutoSklearnClassifier
    from autosklearn.metrics import log_loss

    search = AutoSklearnClassifier(
        SECONDS, metric=log_loss, memory_limit=6000, n_jobs=CORES, seed=0
    )
    return search.fit(x, y).predict_proba(new)[:, 1]


def flaml(x, y, new):
    from flaml import AutoML

    search = AutoML()
    search.fit(
        x, y, task="classification", metric="log_loss", time_budget=SECONDS, n_jobs=CORES, seed=0
    )
    return search.predict_proba(new)[:, 1]


def ebm(x, y, new):
    from interpret.glassbox import ExplainableBoostingClassifier

    return (
        ExplainableBoostingClassifier(random_state=0, n_jobs=CORES)
        .fit(x, y)
        .predict_proba(new)[:, 1]
    )


def catboost(x, y, new):
    from catboost import CatBoostClassifier

    categories = list(x.select_dtypes("category"))
    x, new = (
        part.assign(**{name: part[name].map(str, None).astype(str) for name in categories})
        for part in (x, new)
    )
    model = CatBoostClassifier(
        cat_features=categories, random_seed=0, thread_count=CORES, verbose=0
    )
    return model.fit(x, y).predict_proba(new)[:, 1]


PEERS = {
    "H2O AutoML": h2o_automl,
    "AutoGluon": autogluon,
    "auto-sklearn": auto_sklearn,
    "FLAML": flaml,
    "EBM": ebm,
    "CatBoost": catboost,
}

if __name__ == "__main__":
    peer, train_file, test_file, risks_file = sys.argv[1:]
    train = pd.read_csv(train_file)
    outcome = (train.pop(train.columns[-1]) == "yes").astype(int)
    train = train.astype(dict.fromkeys(train.select_dtypes(exclude="number"), "category"))
    test = pd.read_csv(test_file)[train.columns]
    test = test.astype({name: train[name].dtype for name in train.select_dtypes("category")})
    risk = np.asarray(PEERS[peer](train, outcome, test))
    pd.DataFrame({"risk": risk}).to_csv(risks_file, index=False)
