import pytest
from support.firefox import launched_firefox


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with launched_firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser
