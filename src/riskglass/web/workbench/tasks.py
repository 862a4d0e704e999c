"""What a run does. Each is called in a process of its own, so it imports what it needs there."""

from pathlib import Path
from typing import Any

from riskglass.core.progress import Progress

RISKS, SCORED, EQUATION = "risks.csv", "scored.json", "equation.toml"
_ROWS_SHOWN = 10


def fit(
    data: Path, out: Path, settings: dict[str, Any], jobs: int | None, progress: Progress
) -> str:
    from riskglass.study import fit as fitting

    fitting.fit(data, out=out, jobs=jobs, progress=progress, **settings)
    return ""


def import_equation(out: Path, equation: dict[str, Any], progress: Progress) -> str:
    import tomlkit

    from riskglass.study import importing

    progress("Reading the equation", 0, 1)
    typed = out.with_name(EQUATION)
    typed.parent.mkdir(parents=True, exist_ok=True)
    typed.write_text(tomlkit.dumps(equation), encoding="utf-8")
    importing.import_equation(typed, out=out, overwrite=True)
    typed.replace(out / EQUATION)
    return ""


def validate(
    model: Path, data: Path, out: Path, settings: dict[str, Any], progress: Progress
) -> str:
    from riskglass.spec.data import Reading
    from riskglass.study.model import load

    # The workbench made this model itself, so it is trusted.
    loaded, reading = load(model, trust=True), Reading(**settings["reading"])
    loaded.validate(data, out=out, map=settings["map"], reading=reading, progress=progress)
    return ""


def score(model: Path, data: Path, out: Path, settings: dict[str, Any], progress: Progress) -> str:
    from riskglass.core.findings import gravest_first
    from riskglass.core.wording import number, percent
    from riskglass.spec.data import Reading
    from riskglass.study.model import load
    from riskglass.study.predict import write_predictions
    from riskglass.web.workbench.summary import Scored

    progress("Scoring the patients", 0, 1)
    loaded, reading = load(model, trust=True), Reading(**settings["reading"])
    written = write_predictions(
        loaded, data, out / RISKS, overwrite=False, map=settings.get("map"), reading=reading,
        progress=progress,
    )  # fmt: skip
    ranks = loaded.card.ranking_only
    threshold, show = (None, number) if ranks else (loaded.risk_model.threshold, percent)
    shown = written.first_rows.head(_ROWS_SHOWN).astype(object).fillna("")
    shown = shown.drop(columns=["threshold", "caution"], errors="ignore")
    scored = Scored(
        rows=written.rows,
        flagged=written.flagged,
        threshold=threshold and threshold.risk,
        positive=threshold and written.positive,
        headings=tuple(shown.columns),
        first_rows=tuple(
            tuple(
                show(cell, 2 if ranks else 1) if isinstance(cell, float) else str(cell)
                for cell in row
            )
            for row in shown.itertuples(index=False)
        ),
        findings=gravest_first(written.findings),
    )
    (out / SCORED).write_text(scored.model_dump_json(), encoding="utf-8")
    return ""
