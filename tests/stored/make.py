"""Write what users of commit 87e49eb have on their disks, from simulated patients.

    PYTHONPATH=CHECKOUT_OF_87e49eb/src python make.py

Run it in an empty folder. The 87e49eb.zip that it writes there is kept, and never remade with a
later version. Reports and figures are left out of it, because nothing reads them back.
"""

import json
import time
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

import riskglass
from riskglass.study.upkeep.starting import start_registry
from riskglass.study.upkeep.tending import keep_up
from riskglass.web.gate import Access, Gate
from riskglass.web.workbench.app import workbench_app
from riskglass.web.workbench.store import Store

KEPT = (".riskglass", ".toml", ".sqlite", ".json")


def patients(rows, seed, marker=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(25, 80, rows),
            "sex": rng.integers(1, 3, rows),
            "smoker": rng.integers(0, 2, rows),
            "bmi": rng.normal(27, 3.5, rows).round(1),
            "marker": rng.normal(10, 2, rows).round(2),
            "region": rng.choice(["north", "south", "west"], rows),
        }
    )
    latent = 0.05 * (table.age - 55) + 0.2 * (table.bmi - 27).abs() + table.smoker - 1
    latent += 1.5 * ((table.sex == 2) ^ (table.bmi > 27)) - 0.7
    latent += marker * (table.marker - 10) + rng.logistic(size=rows)
    table.loc[rng.random(rows) < 0.05, "bmi"] = np.nan
    table.insert(0, "patient_id", [f"P{seed}{row:04}" for row in range(rows)])
    return table.assign(
        ill=np.where(latent > 0, "yes", "no"),
        grade=np.select([latent < -1, latent < 1], ["low", "middle"], "high"),
    )


def models():
    quick = {"effort": "quick", "jobs": 1}
    adults = [{"column": "age", "at_least": 30}]
    riskglass.fit(
        "first.csv", outcome="ill", exclude=["grade"], eligibility=adults, out="binary",
        learners=["forest", "spline"], **quick,
    )  # fmt: skip
    riskglass.fit(
        "first.csv", outcome="grade", exclude=["ill"], out="classes", learners=["ridge"], **quick
    )
    riskglass.fit(
        "first.csv", outcome="ill", exclude=["grade"], eligibility=adults, out="ridge",
        learners=["ridge"], **quick,
    )  # fmt: skip
    riskglass.load("binary").validate("second.csv", update="slope", out="recalibrated")
    for name in ("binary", "classes", "ridge", "recalibrated"):
        model = riskglass.load(name)
        model.predict("second.csv").table.filter(regex="^risk").to_csv(f"{name}.csv", index=False)


def registries():
    start_registry("clinic", "ridge")
    found = keep_up("clinic", "later.csv", min_events=20, jobs=1)
    Path("clinic.json").write_text(json.dumps({"status": found.retraining.status}))
    start_registry("untended", "ridge")


def workbench():
    def wait(run):
        while client.get(f"/runs/{run}/progress").status_code != 204:
            time.sleep(0.5)

    def file(name):
        return {"file": (name, pd.read_csv(name).drop(columns="grade").to_csv(index=False))}

    with closing(Store(Path("bench"))) as store:
        app = Gate(workbench_app(store, most_bytes=10**6, jobs=1), Access("t" * 32))
        headers = {"Authorization": "Bearer " + "t" * 32}
        with TestClient(app, base_url="http://127.0.0.1:8765", headers=headers) as client:
            client.post("/tables", files=file("first.csv"))
            client.post("/tables/1/outcome", data={"outcome": "ill"})
            quick = {"effort": "quick", "learner": "ridge", "then": "next"}
            client.post("/tables/1/review", data=quick)
            wait(1)
            client.post("/runs/1/use/score", files=file("second.csv"))
            client.post("/runs/1/use/validate", files=file("second.csv"))
            client.post("/tables/1/review", data=quick)
            client.post("/runs/4/cancel")
            wait(3)


if __name__ == "__main__":
    first = patients(300, 1)
    first.to_csv("first.csv", index=False)
    patients(150, 2).to_csv("second.csv", index=False)
    pd.concat([first, patients(400, 3, marker=1.5)]).to_csv("later.csv", index=False)
    models()
    registries()
    workbench()
    with ZipFile("87e49eb.zip", "w", ZIP_LZMA) as archive:
        for path in sorted(Path().rglob("*")):
            table = path.suffix == ".csv" and path.parent.name not in ("tables", "private")
            if (table or path.suffix in KEPT) and "figures" not in path.parts:
                archive.write(path)
