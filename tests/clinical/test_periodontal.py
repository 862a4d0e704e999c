import numpy as np
import pandas as pd
import pytest
from support.deriving import derived

from riskglass.clinical.chart import FDI
from riskglass.core.errors import InputError
from riskglass.study.derive import derive

TEETH = [tooth for tooth in FDI if tooth % 10 != 8]
SITES = ("mb", "b", "db")


def mouth(without=(), bleeding=0, **cells):
    """A healthy chart in FDI numbering, with some teeth gone and some cells changed."""
    chart = {}
    for place, (tooth, site) in enumerate((tooth, site) for tooth in TEETH for site in SITES):
        healthy = {"pd": 2, "cal": 0, "bop": int(place < bleeding)}
        for measure, value in healthy.items():
            chart[f"{measure}_{tooth}_{site}"] = np.nan if tooth in without else value
    return chart | cells


def labels(cases, *names):
    result = derive(pd.DataFrame([case[0] for case in cases]), add=names)[list(names)]
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in result.to_numpy()]


def test_cdc_aap():
    cases = [
        (mouth(cal_16_mb=6, cal_26_db=6, pd_31_mb=5), "severe"),
        (mouth(cal_16_mb=6, cal_26_db=6), "moderate"),
        (mouth(pd_16_mb=5, pd_17_mb=5), "moderate"),
        (mouth(cal_16_mb=3, cal_26_db=3, pd_31_mb=5), "mild"),
        (mouth(cal_16_mb=3, cal_26_db=3, pd_31_mb=4, pd_32_mb=4), "mild"),
        (mouth(cal_16_mb=6, cal_16_db=6, pd_16_mb=5), "none"),  # One tooth.
        (mouth(cal_16_b=6, cal_26_b=6, pd_16_b=6, pd_26_b=6), "none"),  # Not interproximal.
        (mouth(cal_16_mb=99, cal_26_db=99), "none"),
        (mouth(without=TEETH), None),
    ]
    assert labels(cases, "cdc_aap") == [case[1:] for case in cases]


def test_the_2017_classification():
    two = {"cal_16_mb": 4, "cal_26_mb": 1}
    severe = two | {"cal_16_mb": 5}
    cases = [
        (mouth(bleeding=8), "no", "health", "none"),
        (mouth(bleeding=9), "no", "localised gingivitis", "none"),
        (mouth(bleeding=26), "no", "generalised gingivitis", "none"),
        (mouth(cal_11_mb=2, cal_21_mb=2), "no", "health", "none"),  # Neighbours.
        (mouth(cal_27_mb=2, cal_37_mb=2), "yes", "stage I", "localised"),  # Two jaws.
        (mouth(**two), "yes", "stage II", "localised"),
        (mouth(**two, pd_16_mb=6, pd_26_b=6), "yes", "stage III", "localised"),
        (mouth(**two, pd_17_db=6, pd_26_b=6), "yes", "stage II", "localised"),
        (mouth(without=(31, 32, 33, 34), **severe), "yes", "stage III", "localised"),
        (mouth(without=(31, 32, 33, 34, 45), **severe), "yes", "stage IV", "localised"),
        (mouth(without=(31, 32, 33, 34, 24), **severe), "yes", "stage III", "localised"),
        (mouth(**{f"cal_{t}_mb": 3 for t in TEETH[:9]}), "yes", "stage II", "generalised"),
        (mouth(cal_16_b=3, pd_16_b=4, cal_26_b=3, pd_26_b=4), "yes", None, None),
        (mouth(without=TEETH[2:]), None, None, None),
    ]
    names = ("periodontitis_2017", "periodontal_status", "periodontitis_extent")
    assert labels(cases, *names) == [case[1:] for case in cases]


def test_complexity_raises_the_stage():
    plain = {f"{m}_{t}": 0 for m in ("furcation", "mobility") for t in (16, 26, 36)}
    plain |= {"cal_16_mb": 4, "cal_26_mb": 1, "teeth_lost_to_periodontitis": 0}
    cases = [
        (mouth(**plain), "II"),
        (mouth(**plain | {"furcation_16": 2}), "III"),
        (mouth(**plain | {"teeth_lost_to_periodontitis": 1}), "III"),
        (mouth(**plain | {"teeth_lost_to_periodontitis": 5}), "IV"),
        (mouth(**plain | {"cal_16_mb": 5, "mobility_26": 2}), "IV"),
    ]
    assert labels(cases, "periodontitis_stage") == [case[1:] for case in cases]


def test_a_stage_is_refused_where_part_of_the_mouth_would_look_like_lost_teeth():
    half = {name: cell for name, cell in mouth().items() if name.split("_")[1][0] in "14"}
    with pytest.raises(InputError, match="covers only part of the mouth"):
        derived("periodontitis_stage", [half])


def test_grade():
    columns = ["bone_loss", "cigarettes", "diabetes", "hba1c"]
    cases = {
        (12, 0, "no", None): "A",
        (12.5, 0, "no", 5.5): "B",
        (50, 0, "no", 5.5): "B",
        (51, None, None, None): "C",
        (12, 9, "no", 5.5): "B",
        (12, 10, "no", 5.5): "C",
        (12, 0, "yes", 6.9): "B",
        (12, 0, "yes", 7.0): "C",
        (12, 0, "yes", None): None,
    }
    rows = pd.DataFrame(list(cases), columns=columns).assign(age=50)
    assert derived("periodontitis_grade", rows) == list(cases.values())
    rows = {"bone_loss": [60, 10, 60], "age": 50, "lost": [0, 2, None]}
    assert derived("periodontitis_grade", rows, map={"progression": "lost"}) == ["A", "C", "C"]


def test_who_codes_use_index_teeth_and_sextants():
    def adult(**cells):
        return mouth(**{"age": 40, "calculus_16": 0, "calculus_31": 0, "calculus_46": 0} | cells)

    cases = [
        (adult(), "0", "0", "0"),
        (adult(bop_16_b=1), "1", "0", "0"),
        (adult(calculus_31=1, cal_31_b=4), "2", "0", "1"),
        (adult(pd_17_b=5, cal_17_b=9), "3", "1", "3"),
        (adult(pd_17_b=5, cal_17_b=9, age=19), "0", "1", "0"),
        (adult(pd_16_b=6, age=14), "0", None, None),
        (adult(pd_15_b=6, cal_15_b=12), "0", "2", "0"),  # Not an index tooth.
        (adult(pd_15_b=6, cal_15_b=12, without=(16, 17)), "4", "2", "4"),
        (adult(pd_16_b=6, cal_16_b=6, without=(14, 15, 17)), "0", "2", "0"),  # A lone tooth.
    ]
    assert labels(cases, "cpi", "cpi_pocket", "attachment_loss_code") == [c[1:] for c in cases]


def test_dmft_counts_other_losses_from_age_30():
    codes = {f"crown_{tooth}": code for tooth, code in zip(FDI[::-1], range(10), strict=False)}
    rows = [codes | {"age": 29}, codes | {"age": 30}, dict.fromkeys(codes, 9) | {"age": 30}]
    assert derived("dmft", rows) == [4, 5, None]
    with pytest.raises(InputError, match="no age was found"):
        derived("dmft", [codes])


def test_dmft_reads_every_nhanes_letter():
    letters = "SZEPRJTMQXUDKY"
    sound = {f"OHX{tooth:02}CTC": "S" for tooth in range(2, 16)}
    rows = [sound | {"OHX03CTC": x, "age": age} for age in (29, 30) for x in letters]
    counted = [row["OHX03CTC"] * int(n) for row, n in zip(rows, derived("dmft", rows), strict=True)]
    assert "".join(counted) == "ZEPRJT" + "ZEPRJTMQX"


@pytest.mark.slow
def test_numbering_and_recession_do_not_change_a_label():
    chart = mouth(cal_11_mb=5, cal_22_mb=2, bleeding=21)
    universal, receded = {}, {}
    for name, cell in chart.items():
        measure, tooth, site = name.split("_")
        universal[f"T{FDI.index(int(tooth)) + 1}_{site.upper()}_{measure.upper()}"] = cell
        receded[name.replace("cal", "rec")] = cell - 2 * (measure == "cal")
    names = ("periodontal_status", "bleeding_percent", "mean_attachment_loss")
    for form in (universal, receded):
        assert labels([(form,)], *names) == [("stage III", 25, pytest.approx(7 / 84))]


def test_numbering_is_asked_for_where_it_could_be_either():
    row = {f"pd_{tooth}": 2 for tooth in (11, 12, 13)} | {"pd_17": 6}
    with pytest.raises(InputError, match="could be in FDI or Universal numbering"):
        derived("mean_pocket", [row])
    assert derived("mean_pocket", [row], tooth_numbering="fdi") == [3]
    assert derived("mean_pocket", [row], tooth_numbering="universal") == [2]  # 17 is a third molar.


@pytest.mark.slow
def test_the_stages_in_nhanes_are_close_to_the_published_shares(shared):
    def cycle(letter):
        cdc = shared / "data/cdc"
        sites = pd.read_csv(cdc / f"OHXPER_{letter}.csv.gz").query("OHDPDSTS == 1")
        teeth = pd.read_csv(cdc / f"OHXDEN_{letter}.csv.gz", low_memory=False)
        weights = pd.read_sas(cdc / f"DEMO_{letter}.xpt.gz")[["SEQN", "WTMEC2YR"]]
        chart = sites.filter(regex="SEQN|PC|LA").merge(teeth.filter(regex=r"SEQN|\d\dTC"))
        return chart.merge(weights)

    people = derive(pd.concat(map(cycle, "FGH")), add="periodontitis_stage")
    weights = people.groupby("periodontitis_stage", observed=True)["WTMEC2YR"].sum()
    shares = 100 * weights[["I", "II", "III", "IV"]] / people["WTMEC2YR"].sum()
    # Tay et al., doi:10.1111/jcpe.14132, whose weights were also post-stratified.
    np.testing.assert_allclose(shares, [17.9, 46.2, 16.7, 12.4], atol=0.7)


def test_a_table_with_no_chart_is_told_how_to_name_one():
    with pytest.raises(InputError, match="columns such as cal_16_mb"):
        derived("cdc_aap", {"age": [40]})
