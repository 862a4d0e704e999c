"""The examples of the public API continue from that of `fit`, among the practice tables."""

import doctest
import re
from contextlib import chdir

import pytest


@pytest.fixture(scope="session")
def practice_folder(tmp_path_factory):
    from riskglass.study.demo import write_practice_tables

    folder = tmp_path_factory.mktemp("examples") / "practice"
    write_practice_tables(folder)
    return folder


@pytest.fixture(scope="session")
def first_example(practice_folder):
    import riskglass

    names = {}
    with chdir(practice_folder):
        for example in doctest.DocTestParser().get_examples(riskglass.fit.__doc__):
            exec(example.source, names)
    return names


@pytest.fixture(autouse=True)
def public_examples(request):
    test = getattr(request.node, "dtest", None)
    source = "".join(example.source for example in test.examples) if test else ""
    if re.search(r"\briskglass\.\w+\(", source) or (source and ".study." in test.name):
        import riskglass

        test.globs["riskglass"] = riskglass
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("practice_folder"))
        if re.search(r"\b(run|model)[.)]", source) and "run =" not in source:
            test.globs.update(request.getfixturevalue("first_example"))
