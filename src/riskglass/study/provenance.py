"""What a result was made from, so that it can be made again."""

from hashlib import sha256

import numpy as np

from riskglass.core.cohort import Sample


def fingerprint(sample: Sample) -> str:
    """A SHA-256 of the values that were modelled. A clean file and a messy copy share it."""
    names = [(variable.name, variable.levels) for variable in sample.schema.predictors]
    digest = sha256(repr((names, sample.schema.outcome.levels)).encode())
    missing = np.isnan(sample.values)
    for array in (missing, np.where(missing, 0.0, sample.values) + 0.0, sample.outcome):
        digest.update(array.tobytes())
    return digest.hexdigest()
