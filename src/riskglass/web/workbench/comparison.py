"""Whether the figures of several runs can be set against one another."""

from collections.abc import Sequence

from riskglass.web.workbench.digest import Digest
from riskglass.web.workbench.store import Entry


def obstacles(runs: Sequence[tuple[Entry, Digest]]) -> list[str]:
    """Why each run is not comparable with the first. Other predictors or methods are no bar."""
    return [
        f"Runs {runs[0][0].number} and {other[0].number} {reason}."
        for other in runs[1:]
        for reason in _differences(*runs[0], *other)
    ]


def _differences(one: Entry, first: Digest, two: Entry, second: Digest) -> list[str]:
    def differ(section: str, key: str | None = None) -> bool:
        a, b = (each.settings.get(section) or None for each in (first, second))
        return a != b if key is None else (a or {}).get(key) != (b or {}).get(key)

    reasons = []
    if first.outcome != second.outcome:
        outcomes = f"{first.outcome.words}, and {second.outcome.words}"
        reasons.append(f"predict different outcomes ({outcomes})")
    if one.sha256 != two.sha256:
        files = "two versions of " + one.name if one.name == two.name else f"{one.name}, {two.name}"
        return [*reasons, f"were judged on different data ({files})"]
    if reasons:
        return reasons
    if first.cohort != second.cohort or differ("eligibility") or differ("reading", "sheet"):
        reasons.append("were judged on different patients, or label them differently")
    parting = differ("validation", "scheme") or any(map(differ, ("id", "site", "time")))
    if one.task != two.task or parting:
        reasons.append("were validated in different ways")
    elif first.settings.get("validation", {}).get("scheme") in ("holdout", "time") and (
        differ("seed") or differ("validation", "holdout")
    ):
        reasons.append("held out different patients")
    return reasons
