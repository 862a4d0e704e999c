"""Published methods as studies: a study.toml that ships with riskglass, on an NHANES cohort."""

import tomllib
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Unpack

from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.files import refuse_if_taken, staged
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, silent
from riskglass.core.wording import listed
from riskglass.spec.keywords import PaperKeywords, spelled_out

if TYPE_CHECKING:
    import pandas as pd

    from riskglass.spec.plan import Plan
    from riskglass.spec.procedure import Effort
    from riskglass.study.run import Run

PAPERS = Path(__file__).parent / "studies"
OUTSIDE_LEARNERS = ("h2o", "autosklearn", "tabnet")


def studies() -> dict[str, str]:
    """Each study's name and title."""
    files = sorted(PAPERS.glob("*.toml"))
    return {path.stem: tomllib.loads(path.read_text("utf-8"))["title"] for path in files}


def study_file(name: str) -> Path:
    if name not in studies():
        raise InputError(f"There is no study '{name}'. {suggestion(name, studies())}")
    return PAPERS / f"{name}.toml"


def write_template(name: str, out: Path, *, overwrite: bool = False) -> None:
    """Copy a study's file, comments and all, to be pointed at another table."""
    source = study_file(name)
    with staged(out, overwrite=overwrite) as draft:
        draft.write_bytes(source.read_bytes())


def study_tables(
    name: str,
    data: str | Path | None = None,
    *,
    more: str | Path | None = None,
    progress: Progress = silent,
    warn: Callable[[str], object] = warnings.warn,
) -> "dict[str, pd.DataFrame]":
    """The study's tables by file name, from the NHANES files in `data` or else from CDC.

    One that only a variant or a later validation needs is left out if it cannot be made, and
    `warn` is told why.
    """
    from riskglass.papers.nhanes.survey import Survey

    recipe = _recipe(name)
    folder, further = (None if each is None else Path(each).expanduser() for each in (data, more))
    if further is not None and not hasattr(recipe, "FURTHER"):
        raise InputError(
            f"The study '{name}' has no use for " + setting("more") + ". Leave it out."
        )
    survey = Survey(folder, progress=progress, more=further)
    tables: dict[str, pd.DataFrame] = recipe.tables(survey)
    for file, make in getattr(recipe, "OPTIONAL", {}).items():
        try:
            if file not in tables:
                tables[file] = make(survey)
        except InputError as error:
            warn(f"The study goes on without {file}. " + str(error))
    return tables


@spelled_out
def run_study(
    name: str,
    *,
    out: str | Path,
    data: str | Path | None = None,
    more: str | Path | None = None,
    effort: "Effort | None" = None,
    engines: bool = False,
    engine_seconds: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    warn: Callable[[str], object] = warnings.warn,
    tables: "Mapping[str, pd.DataFrame] | None" = None,
    **settings: Unpack[PaperKeywords],
) -> "Run":
    """Run a published study on NHANES. Keys of study.toml replace its settings.

    Parameters
    ----------
    name : str
        Such as "mets-checkup".
    data, more : path
        Folders with the NHANES files (else downloaded), and with further tables.
    tables : dict of DataFrame
        Ready-made tables, by file name.
    effort : str
        As in `fit`.
    engines : bool
        Also try H2O, auto-sklearn and TabNet.
    engine_seconds : int
        For each search by the first two.
    warn : function
        Told of any missing table.

    Returns
    -------
    Run
        As from `fit`.
    """
    from riskglass.read.spreadsheet import write_csv
    from riskglass.spec.file import read_plan
    from riskglass.study.folder import RUN_FOLDER
    from riskglass.study.stages import fit_plan

    source = study_file(name)
    refuse_if_taken(Path(out), overwrite=overwrite, holds=RUN_FOLDER)
    added = installed_engines() if engines else ()
    if effort is not None:
        settings["search"] = dict(settings.get("search") or {}) | {"effort": effort}
    with TemporaryDirectory(prefix="riskglass-") as scratch:
        for file, frame in (
            tables or study_tables(name, data, more=more, progress=progress, warn=warn)
        ).items():
            write_csv(frame, Path(scratch) / file)
        copy = Path(scratch) / source.name
        copy.write_bytes(source.read_bytes())
        plan = with_learners(read_plan(copy, **settings), added, engine_seconds)
        plan = _without_absent_tables(plan)
        assert plan.data is not None
        return fit_plan(
            Path(plan.data),
            plan,
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            keep_data=True,
        )


def _without_absent_tables(plan: "Plan") -> "Plan":
    """Skip whatever lacks its table, and the levels of `care` that only such variants have."""
    if plan.temporal and plan.temporal.data and not Path(plan.temporal.data).exists():
        plan = plan.model_copy(update={"temporal": None})
    kept = tuple(each for each in plan.variants if not each.data or Path(each.data).exists())
    gone = {level for each in plan.variants for level in each.order or ()}
    gone -= {level for order in (plan.order, *(v.order for v in kept)) for level in order or ()}
    screening = plan.screening
    if screening is not None:
        care = {
            tier: left
            for tier, levels in screening.care.items()
            if (left := tuple(level for level in levels if level not in gone))
        }
        source = screening.care_source if care else None
        screening = screening.model_copy(update={"care": care, "care_source": source})
    return plan.model_copy(update={"variants": kept, "screening": screening})


def left_out(name: str, plan: "Plan") -> str:
    """Which of the study's variants a run lacked the table for, and how to get them."""
    ran = {variant.name for variant in plan.variants}
    written = tomllib.loads(study_file(name).read_text("utf-8")).get("variants", ())
    absent = [each["name"] for each in written if each["name"] not in ran]
    if not absent:
        return ""
    further = getattr(_recipe(name), "FURTHER", ())
    remedy = " Give " + setting("more") + f" the folder with {quoted(further)}."
    return f"Not run: {quoted(absent)}." + (remedy if further else "")


def _recipe(name: str) -> ModuleType:
    return import_module(f"riskglass.papers.nhanes.{study_file(name).stem.replace('-', '_')}")


def installed_engines() -> tuple[str, ...]:
    """Those of H2O, auto-sklearn and TabNet that can run, or how to get them if none can."""
    from riskglass.learners.catalogue import LEARNERS

    found, advice = [], []
    for name in OUTSIDE_LEARNERS:
        try:
            LEARNERS[name].require()
        except InputError as error:
            advice.append(str(error))
        else:
            found.append(name)
    if not found:
        raise InputError(setting("engines") + f" found none to add. {' '.join(advice)}")
    return tuple(found)


def with_learners(plan: "Plan", added: tuple[str, ...], seconds: int | None = None) -> "Plan":
    """A variant in which the added learners compete with the study's own, on one test set.

    Each fit of an engine is a whole search, of `seconds` if given. One test set takes three,
    where the study's folds would take sixteen. TabNet also joins the variants that name several
    learners.
    """
    from riskglass.learners.catalogue import LEARNERS
    from riskglass.spec.analyses import Compare, Variant
    from riskglass.training.portfolio import candidates_for

    engines = tuple(name for name in added if LEARNERS[name].engine)
    if seconds is not None and not engines:
        raise InputError(
            setting("engine_seconds") + " needs " + setting("engines") + ", with H2O or "
            "auto-sklearn installed."
        )  # fmt: skip
    if not added:
        return plan
    others = [name for name in added if name not in engines]
    variants = [
        each.model_copy(update={"search": each.search | {"learners": (*own, *others)}})
        if each.search and len(own := each.search.get("learners", ())) > 1
        else each
        for each in plan.variants
    ]
    usual = {candidate.learner: None for candidate in candidates_for(plan, rows=1)}
    grids = {name: {"seconds": [seconds]} for name in engines if seconds is not None}
    contest = Variant(
        name=f"With {listed([LEARNERS[name].title for name in added])}",
        group="The engines, on one test set of 30%",
        search={"learners": (*usual, *added), "grids": grids},
        validation={"scheme": "holdout", "holdout": 0.3, "repeats": 1, "tuning": "split"},
        compare=Compare(panels=("accuracy",), leaders=engines if len(engines) > 1 else 2),
    )
    return plan.model_copy(update={"variants": (*variants, contest)})
