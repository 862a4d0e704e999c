import json
from base64 import b64encode
from dataclasses import replace
from functools import cache
from io import BytesIO
from zipfile import ZipFile

import docx
import numpy as np
import pytest
from support.clinic import clinic
from support.faults import contents
from support.reports import quickly

from riskglass.cohort.build import prepare_cohort
from riskglass.core.errors import InputError
from riskglass.report.disclosure import refuse_identifiers
from riskglass.spec.plan import Plan

NAMES = ["Okonjo", "O'Hara & Müller", "김민준", "White", "Brier", "Young", "Patient 3", "F1"]


@cache
def cohort():
    row = np.arange(200)
    frame = clinic(200).assign(
        ethnicity=np.where(row % 3, "white", "asian"),
        surname=[*NAMES, *(f"Zq{each:04}" for each in row[len(NAMES) :])],
        mrn=np.r_[12, 2_000_000, 48_000_000 + 7919 * row[2:]],
    )
    found = prepare_cohort(frame, Plan(outcome="ill"))
    return replace(found, identifiers=frozenset({"surname", "mrn"}))


def in_every_form(text):
    escaped = text.replace("&", "&amp;").replace("'", "&#39;")
    svg = f"<svg><!-- {escaped} --><path d='M 48015838 1'/></svg>".encode()
    word, model, document = BytesIO(), BytesIO(), docx.Document()
    document.add_paragraph(f"Among them, {text}.")
    document.save(word)
    with ZipFile(model, "w") as archive:
        archive.writestr("model.json", json.dumps({"levels": [text], "left": [48015838]}))
    packed = json.dumps({"levels": [text]})
    return {
        "report.html": f"<td>{escaped}</td>".encode(),
        "page.html": b'<img src="data:image/svg+xml;base64,' + b64encode(svg) + b'">',
        "calculator.html": f'<script type="application/json" id="data">{packed}</script>'.encode(),
        "results.json": json.dumps({"counts": {text: 1}}).encode(),
        "tables/table1.csv": f"level,n\n{text},1\n".encode(),
        "figures/roc.svg": svg,
        "study.toml": f'levels = ["{text}"]'.encode(),
        "report.docx": word.getvalue(),
        "model.riskglass": model.getvalue(),
    }


@pytest.mark.parametrize("text", [*NAMES[:3], "ZQ0150", "48023757", "48023757.0"])
def test_an_identifier_is_found_in_every_form(text):
    for name, data in in_every_form(text).items():
        with pytest.raises(InputError, match=rf"{name}.*'(surname|mrn)' on line \d") as caught:
            refuse_identifiers({name: data}, cohort())
        assert text not in str(caught.value)


@pytest.mark.parametrize("text", [*NAMES[3:], "12", "2000000", "0.48023757", "Okonjos"])
def test_a_coincidence_raises_no_alarm(text):
    files = in_every_form(text)
    refuse_identifiers(files, cohort())
    with pytest.raises(InputError):
        refuse_identifiers({**files, "a.csv": b"Okonjo"}, cohort())


@pytest.mark.slow
def test_a_refusal_leaves_the_earlier_run_whole(tmp_path):
    frame = clinic(200).assign(patient_id=[f"ZQ{each:04}" for each in range(200)])
    run = quickly(frame, out=tmp_path / "run")
    before = contents(tmp_path)
    card = run.card.model_copy(update={"title": "All but ZQ0007"})
    with pytest.raises(InputError, match="'patient_id' on line 8"):
        replace(run, model=replace(run.model, card=card)).write(tmp_path / "run", overwrite=True)
    with pytest.raises(InputError, match="'patient_id' on line 8"):
        replace(run, model=replace(run.model, card=card)).save(tmp_path / "model.riskglass")
    with pytest.raises(InputError, match="'patient_id' on line 8"):
        quickly(frame, out=tmp_path / "run", overwrite=True, title="All but ZQ0007")
    assert contents(tmp_path) == before


def test_codes_under_an_unknown_heading_are_searched_for():
    frame = clinic(200).assign(q=[f"ZQ{each:04}" for each in range(200)])
    with pytest.raises(InputError, match="'q' identifies people"):
        refuse_identifiers({"a.csv": b"ZQ0017"}, prepare_cohort(frame, Plan(outcome="ill")))
