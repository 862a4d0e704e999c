"""An engine's own saved model, kept in private/ beside the model file that records its hash."""

from hashlib import sha256
from pathlib import Path

from riskglass.core.errors import ModelFileError
from riskglass.core.files import staged
from riskglass.model.engines.saved import EngineModel
from riskglass.model.member import Member
from riskglass.model.riskmodel import RiskModel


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
            "this computer. If you made it, or trust who did, add --trust (trust=True in Python)."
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
