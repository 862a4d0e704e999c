"""The workbench's forms, filled in as a browser would."""

import numpy as np
import pandas as pd
from support.faults import until

QUICK = {"effort": "quick", "learner": "ridge", "then": "next"}


def as_file(table, name="clinic.csv"):
    return {"file": (name, table if isinstance(table, str) else table.to_csv(index=False))}


def upload(client, table, name="clinic.csv"):
    return client.post("/tables", files=as_file(table, name))


def start_fit(client, table, number=1):
    upload(client, table)
    client.post(f"/tables/{number}/outcome", data={"outcome": "ill"})
    return client.post(f"/tables/{number}/review", data=QUICK)


def use(client, model, task, table, **matched):
    """Upload a file for a run's model, match it with these fields, and start. Gives the page."""
    address = client.post(f"/runs/{model}/use/{task}", files=as_file(table)).url.path
    if matched:
        # A column's codes are offered only once it has been chosen.
        client.post(f"{address}/match", data=matched)
    return client.post(f"{address}/match", data=matched | {"then": "next"})


def ended(client, run):
    """The run's page, once it is no longer waiting or running."""
    until(lambda: client.get(f"/runs/{run}/progress").status_code == 204)
    return client.get(f"/runs/{run}").text


def long_labs(patients):
    """These patients with an ID and a date, and their results: two tests, on three days each."""
    patients = patients.assign(
        patient_id=np.arange(len(patients)) * 7 + 1000, admitted="2020-03-15"
    )
    rng = np.random.default_rng(0)
    rows = [
        (patient, test, day, round(rng.normal(mean, 3), 1))
        for patient in patients.patient_id
        for test, mean in (("crp", 20), ("sodium", 140))
        for day in ("2020-03-13", "2020-03-14", "2020-03-20")
    ]
    return patients, pd.DataFrame(rows, columns=["patient_id", "test", "taken", "result"])
