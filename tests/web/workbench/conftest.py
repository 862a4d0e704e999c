from contextlib import closing

import pytest
from support.serving import client_of

from riskglass.web.workbench.app import workbench_app
from riskglass.web.workbench.store import Store


@pytest.fixture
def bench(tmp_path):
    """A client and the store. Runs wait for ever, unless the client is entered."""
    with closing(Store(tmp_path / "bench")) as store:
        yield client_of(workbench_app(store, most_bytes=10**6, jobs=1)), store
