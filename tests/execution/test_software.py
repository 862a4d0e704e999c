from riskglass.execution.software import Software, software, versions


def test_only_the_libraries_in_use_must_agree():
    here = Software({"numpy": "2.1", "lightgbm": "4.6", "torch": "2.9"}, "x86")
    there = Software({"numpy": "2.2", "lightgbm": "4.6", "catboost": "1.2"}, "arm")
    assert here.differences(there, ["ridge"]) == ["numpy 2.2 instead of 2.1"]
    assert here.differences(there, ["tabnet"]) == ["numpy 2.2 instead of 2.1", "no torch"]


def test_two_checkouts_of_one_version_are_told_apart():
    assert software().versions["riskglass"].startswith(f"{versions()['riskglass']} (code ")
