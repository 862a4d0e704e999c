"""Importing a published model from its equation."""

from pathlib import Path

from riskglass.calculator.files import CLINIC_FILES, clinic_files
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace, staged
from riskglass.model.named import named_model
from riskglass.model.published import published_model
from riskglass.model.saved import MODEL_FILE
from riskglass.report.equation import equation_document
from riskglass.report.page import draw, page
from riskglass.spec.equation import read_equation
from riskglass.study.model import Model

_PRINTED = "equation.html"
_HOLDS = (MODEL_FILE, *CLINIC_FILES, _PRINTED)


def import_equation(
    equation: str | Path, *, out: str | Path | None = None, overwrite: bool = False
) -> Model:
    """Turn a published equation into a model and a calculator.

    Parameters
    ----------
    equation : path or str
        An equation's TOML file, or a name that `load` knows.

    Returns
    -------
    Model
        Ready to predict.

    Examples
    --------
    >>> score2 = riskglass.import_equation("score2_low")
    """
    model = _model(Path(equation))
    if out is not None:
        refuse_to_replace([equation], Path(out))
        with staged(Path(out), overwrite=overwrite, holds=_HOLDS) as draft:
            draft.mkdir()
            model.save(draft / MODEL_FILE)
            for name, content in clinic_files(model).items():
                (draft / name).write_bytes(content)
            if printed := equation_document(model):
                text = page(printed, draw([*printed.figures.values()]))
                (draft / _PRINTED).write_bytes(text.encode())
    return model


def _model(equation: Path) -> Model:
    if not equation.is_file() and (named := named_model(str(equation))):
        return Model(*named)
    typed = read_equation(equation)
    try:
        return Model(*published_model(typed))
    except InputError as error:
        raise InputError(f"In {equation}: " + str(error)) from None
