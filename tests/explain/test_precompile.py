import os
import subprocess
import sys

import pytest

SCRIPT = """
import numpy as np
from riskglass.explain import precompile
from riskglass.explain.kernel.pairs import solve_pairs
from riskglass.explain.shapley import shapley_values
from support.models import random_model

with precompile.compiling_meanwhile(jobs=2):
    assert precompile._needs_compiling()
assert not precompile._needs_compiling()
shapley_values(random_model(classes=3, forest=True, derived=True), np.zeros((2, 6)))
assert solve_pairs.stats.cache_hits and not solve_pairs.stats.cache_misses
"""


@pytest.mark.slow
def test_a_new_installation_gets_its_kernel_from_the_other_process(tmp_path):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | settings, check=True)
