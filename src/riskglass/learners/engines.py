"""H2O AutoML and auto-sklearn, each running its own search on the rows that it is given."""

from hashlib import sha256

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from riskglass.core.records import Ints
from riskglass.learners.training import Alternatives, Fitted, Settings, Training
from riskglass.model.engines.installation import EngineName
from riskglass.model.engines.saved import EngineModel
from riskglass.model.engines.session import running
from riskglass.model.member import Member


def fit_h2o(training: Training, settings: Settings, seed: int) -> Fitted:
    return _search("h2o", training, settings, seed)


def fit_autosklearn(training: Training, settings: Settings, seed: int) -> Fitted:
    return _search("autosklearn", training, settings, seed)


def engine_folds(training: Training, folds: int, seed: int) -> Ints:
    """The folds by which an engine ranks its models. Its own would part a patient's rows."""
    patient, strata = training.patient, training.kind.strata(training)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    fold = np.empty(len(training), dtype=np.int64)
    for number, (_, rows) in enumerate(splitter.split(patient, strata, patient)):
        fold[rows] = number
    return fold


def _search(engine: EngineName, training: Training, settings: Settings, seed: int) -> Fitted:
    # H2O would take no limit at all from a zero.
    if type(settings["models"]) is not int or settings["models"] < 1:
        raise ValueError(f"models must be a whole number from 1, not {settings['models']}")
    inputs = training.inputs(missing_allowed=True)
    fold = engine_folds(training, settings["folds"], seed)
    options = {name: value for name, value in settings.items() if name != "folds"}
    with running(engine) as session:
        values = inputs.plain(training.columns)
        chosen, saved = session.fit(values, training.response, fold, seed=seed, **options)
        model = EngineModel(
            name=engine,
            version=session.version,
            columns=inputs.columns,
            outputs=training.outputs,
            sha256=sha256(saved).hexdigest(),
            saved=saved,
        )
    member = Member(
        name=engine, vote=training.kind.link, intercept=np.zeros(training.outputs), engine=model
    )
    return Fitted(
        Alternatives((chosen,), (member,)),
        lambda columns: training.kind.class_risks(model.total(columns)),
    )
