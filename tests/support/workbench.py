"""The workbench's forms, filled in as a browser would."""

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


def ended(client, run):
    """The run's page, once it is no longer waiting or running."""
    until(lambda: client.get(f"/runs/{run}/progress").status_code == 204)
    return client.get(f"/runs/{run}").text
