"""model.riskglass: a zip of JSON documents. Opening one runs no code from it."""

import zlib
from hashlib import sha256
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from pydantic import BaseModel, PositiveInt, ValidationError
from pydantic_core import from_json, to_json

from riskglass.core.errors import ModelFileError
from riskglass.core.files import staged
from riskglass.core.messages import setting
from riskglass.core.records import FloatArray, Floats
from riskglass.core.schema import Variable
from riskglass.model.card import ModelCard
from riskglass.model.engines.saved import EngineModel
from riskglass.model.member import Member
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.links import Link
from riskglass.version import __version__


def write_engine_files(model: RiskModel, folder: Path) -> None:
    for engine in model.engines:
        # The name comes from the contents, so no other model's file is replaced.
        with staged(_path_of(engine, folder), overwrite=True) as draft:
            draft.write_bytes(engine.saved)
        _path_of(engine, folder).parent.chmod(0o700)


def with_engine_files(model: RiskModel, path: Path, *, trust: bool) -> RiskModel:
    """The model that was read from `path`, able to predict. No engine has seen it before this."""
    if model.portable:
        return model
    if not trust:
        titles = " and ".join(dict.fromkeys(engine.title for engine in model.engines))
        raise ModelFileError(
            f"{path} includes a model saved by {titles}, and opening that can run any code on "
            "this computer. If you made it, or trust who did, add " + setting("trust", True) + "."
        )
    members = tuple(_with_file(member, path) for member in model.members)
    return model.model_copy(update={"members": members})


def _with_file(member: Member, path: Path) -> Member:
    if member.engine is None:
        return member
    source = _path_of(member.engine, path.parent)
    try:
        saved = source.read_bytes()
    except OSError as error:
        raise ModelFileError(
            f"{path} needs its {member.engine.title} model, {source}, which could not be read: "
            f"{error.strerror}. Copy that file from the private folder of the run."
        ) from error
    if sha256(saved).hexdigest() != member.engine.sha256:
        raise ModelFileError(
            f"{source} is not the file that {path} was saved with, so it was not opened. Copy it "
            "again from the private folder of the run."
        )
    return member.model_copy(update={"engine": member.engine.model_copy(update={"saved": saved})})


def _path_of(engine: EngineModel, folder: Path) -> Path:
    return folder / "private" / f"{engine.name}-{engine.sha256[:16]}.model"


FORMAT = 2
LARGEST_DOCUMENT = 1_000_000_000
_UNKNOWN = ("extra_forbidden", "enum", "literal_error")


class _Manifest(BaseModel):
    """Read first, and alike in every format, so that any version can say what a file is."""

    kind: Literal["riskglass model"]
    format: PositiveInt
    written_by: str


class _Check(BaseModel):
    """The risks of the model's background entries, which a loaded model must reproduce."""

    risks: FloatArray


def write_model(
    model: RiskModel, card: ModelCard, path: Path, *, folder: Path | None = None
) -> None:
    """`folder` is where the file will stay, if not where it is written."""
    manifest = _Manifest(kind="riskglass model", format=FORMAT, written_by=__version__)
    documents = {
        "manifest.json": manifest.model_dump_json(indent=2),
        "card.json": card.model_dump_json(indent=2, exclude_none=True),
        "model.json": model.model_dump_json(exclude_none=True),
        "check.json": _Check(risks=_check_risks(model)).model_dump_json(),
    }
    with ZipFile(path, "w") as archive:
        for name, text in documents.items():
            # A ZipInfo has a fixed date, so the same model is the same file.
            archive.writestr(ZipInfo(name), text, ZIP_DEFLATED)
    write_engine_files(model, folder or path.parent)


def read_model(path: Path, *, trust: bool = False) -> tuple[RiskModel, ModelCard]:
    try:
        with ZipFile(path) as archive:
            manifest = _Manifest.model_validate_json(_read(archive, "manifest.json"))
            _require_known_format(manifest, path)
            stored_model = _read(archive, "model.json")
            if manifest.format == 1:
                stored_model = _from_format_1(stored_model)
            model = RiskModel.model_validate_json(stored_model)
            card = ModelCard.model_validate_json(_read(archive, "card.json"))
            stored = _Check.model_validate_json(_read(archive, "check.json")).risks
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"Could not read the model {path}: {error.strerror}.") from error
    except ValidationError as error:
        raise _not_understood(path, error) from error
    except (
        BadZipFile,
        KeyError,
        OSError,
        EOFError,
        RuntimeError,
        UnicodeError,
        zlib.error,
    ) as error:
        raise _damaged(path, str(error).strip('"')) from error
    model = with_engine_files(model, path, trust=trust)
    # Engines work in single precision, which differs more between processors.
    risks, tolerance = _check_risks(model), 1e-9 if model.portable else 1e-5
    if risks.shape != stored.shape or not np.allclose(
        risks, stored, rtol=0, atol=tolerance, equal_nan=not model.imputes
    ):
        raise _damaged(path, "it no longer gives the risks that it was saved with")
    return model, card


def _from_format_1(document: bytes) -> bytes:
    """Format 1 named no link: it followed from the number of outputs."""
    try:
        model = from_json(document)
        link = Link.LOGIT if len(model["calibrator"]["intercept"]) == 1 else Link.SOFTMAX
        model["calibrator"]["link"] = link
        for member in model["members"]:
            member["vote"] = link if member.pop("link") == "probability" else None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise BadZipFile("model.json is not a model of format 1") from error
    return to_json(model)


def _check_risks(model: RiskModel) -> Floats:
    """For a patient of whom nothing is known, and for the background or else made-up patients."""
    predictors = model.variables.predictors
    unknown = np.full((1, len(predictors)), np.nan)
    known = [] if model.background is None else [model.background.values]
    if not known and not model.imputes:
        known = [np.column_stack([_made_up(each) for each in predictors])]
    return model.risk(np.vstack([unknown, *known]))


def _made_up(variable: Variable) -> Floats:
    """Eight values. They are part of the format, so they must never change."""
    if variable.levels:
        return np.arange(8.0) % len(variable.levels)
    low, high = variable.observed or variable.plausible or (1, 64)
    return np.linspace(low, high, 8)


def _read(archive: ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > LARGEST_DOCUMENT:
        raise BadZipFile(f"{name} unpacks to more than 1 GB")
    return archive.read(name)


def _require_known_format(manifest: _Manifest, path: Path) -> None:
    if manifest.format > FORMAT:
        raise ModelFileError(
            f"{path} was saved by riskglass {manifest.written_by} in model format "
            f"{manifest.format}. This is riskglass {__version__}, which reads formats up to "
            f"{FORMAT}. Upgrade riskglass to use it."
        )


def _not_understood(path: Path, error: ValidationError) -> ModelFileError:
    """A field or a choice that is not known here is a later version's, and is never ignored."""
    problems = error.errors()
    unknown = [each for each in problems if each["type"] in _UNKNOWN]
    first = (unknown or problems)[0]
    place = ".".join(map(str, first["loc"]))
    if not unknown or error.title == _Manifest.__name__:
        return _damaged(path, f"{place}: {first['msg']}")
    return ModelFileError(
        f"{path} holds something that riskglass {__version__} cannot compute ({place}). Upgrade "
        "riskglass to use it. If this is the latest version, the file is damaged."
    )


def _damaged(path: Path, cause: str) -> ModelFileError:
    return ModelFileError(
        f"{path} is damaged or is not a riskglass model ({cause}). Use the model.riskglass that "
        "`riskglass fit` wrote, or copy it again."
    )
