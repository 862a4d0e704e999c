import math

import pytest
from support.reports import binary, estimate, multiclass, noise, with_measures

import riskglass
from riskglass.cli.fit import show_run
from riskglass.core.findings import Finding
from riskglass.evaluation.performance import Comparison
from riskglass.evaluation.results import Comparator
from riskglass.report.verdict import against, grade, verdict


def judged(findings=(), subgroups=(), **measures):
    results = binary().evaluation
    changed = {"performance": with_measures(results.performance, **measures), "findings": findings}
    return verdict(results.model_copy(update=changed | {"subgroups": subgroups}))


def test_noise_is_called_no_better_than_chance_and_nothing_more():
    found = noise().verdict
    assert "no better than chance" in found.headline
    assert found.tone == "bad"
    assert [figure.label for figure in found.figures] == ["AUROC"]
    assert not {"importance", "beeswarm", "nomogram", "subgroups"} & set(noise().figures)
    assert "thresholds" not in noise().tables


@pytest.mark.parametrize("run", [binary, multiclass])
def test_a_real_signal_is_never_called_chance(run):
    assert "no better than chance" not in str(run().verdict)


def test_the_interval_decides_and_not_the_estimate():
    assert "no better than chance" in judged(auroc=(0.8, 0.499, 0.95)).headline
    assert "is poor" in judged(auroc=(0.52, 0.51, 0.53)).headline
    assert grade(estimate(0.85, 0.65, 0.95)) == "weak to excellent"


def test_an_undetermined_auroc_is_said_in_words():
    found = judged(auroc=(math.nan,) * 3)
    assert found.auroc is None
    assert "nan" not in str(found)
    assert "cannot be said" in str(found)


def test_calibration_is_praised_only_when_the_intervals_are_narrow():
    level = {"observed_over_expected": (1, 0.95, 1.05)}
    assert "match observed" in judged(calibration_slope=(1, 0.9, 1.1), **level).headline
    assert "not yet certain" in judged(calibration_slope=(1, 0.5, 1.5), **level).headline
    assert "cannot be taken" in judged(calibration_slope=(0.5, 0.4, 0.6), **level).headline


@pytest.mark.parametrize(
    ("auroc", "loss", "words"),
    [
        ((0.05, 0.02, 0.08), (-0.05, -0.08, -0.02), "Yes: "),
        ((0.005, 0.0002, 0.01), (-0.05, -0.08, -0.02), "Yes, but only slightly"),
        ((0.05, -0.01, 0.11), (-0.05, -0.11, 0.01), "Not clearly"),
        ((0.05, 0.02, 0.08), (0.05, 0.02, 0.08), "In part"),
        ((-0.05, -0.08, -0.02), (0.0, -0.02, 0.02), "No: it ranks patients worse"),
        ((math.nan,) * 3, (math.nan,) * 3, "Not clearly"),
    ],
)
def test_beating_the_comparator_is_judged_by_paired_intervals(auroc, loss, words):
    gaps = {"auroc": estimate(*auroc), "log_loss": estimate(*loss)}
    rival = Comparator(name="a score", comparison=Comparison(differences=gaps, delong_p=0.5))
    assert against(rival).startswith(words)


def test_a_serious_finding_is_a_worry_whatever_the_score():
    leak = Finding(code="x", severity="serious", domain="outcome", message="A leak.")
    found = judged((leak,), auroc=(0.9, 0.88, 0.92))
    assert (found.tone, found.worries) == ("bad", ("A leak.",))


def test_a_subgroup_that_the_model_fails_is_a_worry():
    results = binary().evaluation
    grouping = results.subgroups[0]
    faults = {
        "sensitivity": estimate(0.1, 0.05, 0.2),
        "observed_over_expected": estimate(2, 1.5, 2.5),
    }
    failed = grouping.groups[0].model_copy(update={"measures": faults})
    subgroups = (grouping.model_copy(update={"groups": (failed,)}),)
    worries = " ".join(verdict(results.model_copy(update={"subgroups": subgroups})).worries)
    assert "sex: female, the threshold finds only 10%" in worries
    assert "risks are too low" in worries
    sound = {"calibration_slope": (1, 0.9, 1.1), "observed_over_expected": (1, 0.95, 1.05)}
    assert judged(**sound).tone == "good"
    assert judged(subgroups=subgroups, **sound).tone == "caution"


def test_narrow_intervals_keep_their_ends_apart():
    found = judged(auroc=(0.7832, 0.7808, 0.7856), sensitivity=(0.7101, 0.7056, 0.7146))
    shown = {each.label: (each.value, each.interval) for each in found.figures}
    assert shown["AUROC"] == ("0.783", "95% CI 0.781 to 0.786")
    assert shown["Sensitivity"] == ("71.0%", "95% CI 70.6% to 71.5%")
    assert "between 78.1% and 78.6%" in str(found)
    assert "between 50.3% and 60.0%" in str(judged(auroc=(0.55, 0.503, 0.6)))


def test_sensitivity_and_specificity_have_the_same_decimals():
    found = judged(sensitivity=(0.71, 0.66, 0.76), specificity=(0.8123, 0.8081, 0.8165))
    assert [each.value for each in found.figures[2:]] == ["71.0%", "81.2%"]


def test_equal_rankings_are_said_to_be_equal():
    gaps = {"auroc": estimate(0, 0, 0), "log_loss": estimate(0.001, -0.01, 0.01)}
    rival = Comparator(name="a score", comparison=Comparison(differences=gaps, delong_p=1))
    assert "in the same order" in against(rival)


def test_a_saved_model_still_says_that_it_is_no_better_than_chance(tmp_path):
    for run, useless in ((noise(), True), (binary(), False)):
        run.save(tmp_path / f"{useless}.riskglass")
        card = riskglass.load(tmp_path / f"{useless}.riskglass").card
        assert ("no-better-than-chance" in [each.code for each in card.cautions]) == useless


def test_the_terminal_prints_the_verdict_and_its_worries(capsys, tmp_path):
    show_run(noise(), tmp_path)
    printed = " ".join(capsys.readouterr().out.split())
    found = noise().verdict
    assert found.worries
    for text in (found.headline, "serious: no-better-than-chance", "- The warnings above."):
        assert text in printed
    assert printed.count(found.worries[0]) == 1
