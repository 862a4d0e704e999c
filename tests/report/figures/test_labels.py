from riskglass.report.figures import labels as fonts


def test_letters_that_no_font_has_are_a_finding():
    (finding,) = fonts.font_findings(["age", "kg/m²", "허리둘레", "年龄"])
    assert finding.code == "font-missing"
    assert "letters of '허리둘레', '年龄', so" in finding.message
    assert fonts.font_findings(["Größe", "возраст"]) == ()


def test_the_tests_draw_in_dejavu_sans_whatever_is_installed():
    assert fonts.families() == ("DejaVu Sans",)


def test_installed_fonts_are_used(monkeypatch):
    installed = ["Noto Sans CJK KR", "DejaVu Sans", "Liberation Sans", "NanumGothic", "Comic Neue"]
    monkeypatch.setattr(fonts.font_manager, "get_font_names", lambda: installed)
    assert fonts.families.__wrapped__() == ("Liberation Sans", "DejaVu Sans", "Noto Sans CJK KR")
