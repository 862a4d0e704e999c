import pytest

from riskglass.figures import fonts


def test_letters_that_no_font_has_are_a_finding(monkeypatch):
    monkeypatch.setattr(fonts, "families", lambda: ("DejaVu Sans",))
    (finding,) = fonts.font_findings(["age", "kg/m²", "허리둘레", "年龄"])
    assert finding.code == "font-missing"
    assert "letters of '허리둘레', '年龄', so" in finding.message
    assert fonts.font_findings(["Größe", "возраст"]) == ()


def test_an_installed_font_is_used():
    if not any("CJK" in family for family in fonts.families()):
        pytest.skip("needs Noto Sans CJK")
    assert fonts.font_findings(["허리둘레", "年龄"]) == ()
