"""What a run does. Each is called in a process of its own, so it imports what it needs there."""

from pathlib import Path
from typing import Any

from riskglass.core.progress import Progress

SCORED, EQUATION = "scored.json", "equation.toml"


def fit(
    data: Path, out: Path, settings: dict[str, Any], jobs: int | None, progress: Progress
) -> str:
    from riskglass.study import fit as fitting
    from riskglass.web.workbench.comparison import keep_held_out

    run = fitting.fit(data, out=out, jobs=jobs, progress=progress, **settings)
    keep_held_out(run.development.held_out, run.cohort, out)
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
    from riskglass.spec.section import validated
    from riskglass.study.model import load
    from riskglass.web.workbench.comparison import keep_held_out

    # The workbench made this model itself, so it is trusted.
    loaded, reading = load(model, trust=True), validated(Reading, settings["reading"])
    options = dict(settings.get("options", {}))
    if "prevalence" in options:
        options["prevalence"] = f"{options['prevalence'].strip(' %')}%"
    found = loaded.validate(
        data, out=out, map=settings["map"], reading=reading, progress=progress, **options
    )
    keep_held_out(found.held_out, found.cohort, out)
    return ""


def score(model: Path, data: Path, out: Path, settings: dict[str, Any], progress: Progress) -> str:
    from riskglass.spec.data import Reading
    from riskglass.spec.section import validated
    from riskglass.study.model import load
    from riskglass.study.predict import write_predictions
    from riskglass.web.workbench.summary import RISKS, SCORES, Scored

    progress("Scoring the patients", 0, 1)
    loaded, reading = load(model, trust=True), validated(Reading, settings["reading"])
    name, keep = SCORES if loaded.card.ranking_only else RISKS, settings.get("keep", ())
    written = write_predictions(
        loaded, data, out / name, overwrite=False, map=settings.get("map"), keep=keep,
        reading=reading, progress=progress,
    )  # fmt: skip
    scored = Scored.of(loaded, written, file=name, keep=keep)
    (out / SCORED).write_text(scored.model_dump_json(), encoding="utf-8")
    return ""
