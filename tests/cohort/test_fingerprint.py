import numpy as np
import pandas as pd
from support.arrivals import visits

from riskglass.cohort.fingerprint import row_texts_of
from riskglass.read.tables import read_table

ALL = ("sex", "waist", "marker")


def texts(frame, predictors=ALL, identifier="patient_id", key=b"k"):
    patient = pd.factorize(frame[identifier])[0] if identifier else np.arange(len(frame))
    return row_texts_of(read_table(frame), predictors, identifier, patient, key=key)


def known(frame, *arguments, **options):
    return texts(frame, *arguments, **options).digests(np.ones(len(frame), dtype=bool))


def test_a_patient_is_known_by_identifier_or_by_record_but_never_by_outcome():
    old, new = visits(100, 1), visits(100, 2)
    new.loc[:9, "patient_id"] = old.patient_id[:10].str.lower()
    new.loc[10:19, list(ALL)] = old.loc[10:19, list(ALL)]
    assert np.flatnonzero(texts(new).possibly_in(known(old))).tolist() == list(range(20))
    assert not texts(new, key=b"another").possibly_in(known(old)).any()


def test_one_known_row_gives_away_the_patients_other_rows():
    old, new = visits(100, 1), visits(100, 2)
    new.loc[1, "patient_id"] = new.patient_id[0]
    new.loc[0, list(ALL)] = old.loc[0, list(ALL)]
    assert np.flatnonzero(texts(new).possibly_in(known(old))).tolist() == [0, 1]


def test_coarse_records_neither_condemn_strangers_nor_clear_anyone():
    old, new = visits(100, 1), visits(100, 2)
    assert not texts(new, ["sex"]).possibly_in(known(old, ["sex"])).any()
    assert texts(new, ["sex"], None).recognised_by(known(old, ["sex"])) is None
    assert known(old, ["sex"], None) == set()


def test_a_patient_is_in_the_same_half_of_every_table():
    table = visits(400)
    half = texts(table).half(0)
    assert 160 < half.sum() < 240
    np.testing.assert_array_equal(texts(table[:99:-1].assign(waist=80.0)).half(0), half[:99:-1])
