from io import BytesIO

import docx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html
from support.reports import estimate

from riskglass.core.findings import column_finding
from riskglass.report.cells import interval
from riskglass.report.document import (
    CrossReference,
    Document,
    Findings,
    Paragraph,
    ReportTable,
    Row,
    Section,
)
from riskglass.report.figures.display import Display, xml_safe
from riskglass.report.page import page
from riskglass.report.word import word_file


def document_of(*blocks, title="Title"):
    return Document("Kind", title, {}, None, [Section("only", "Only", blocks)])


def test_a_table_keeps_its_exact_numbers_for_csv():
    rows = [
        Row(["Sex"], "heading"),
        Row(["female", interval(estimate(0.71234, 0.6, 0.8))]),
        Row(["male", ""]),
    ]
    frame = ReportTable("t", "T", ["Subgroup", "AUROC (95% CI)"], rows).frame
    assert list(frame) == ["Group", "Subgroup", "AUROC", "AUROC, low", "AUROC, high"]
    assert frame.iloc[0].tolist() == ["Sex", "female", 0.71234, 0.6, 0.8]
    assert frame.iloc[1, 2:].isna().all()


def test_a_command_in_a_finding_is_set_as_code_and_a_name_stays_text():
    found = column_finding("a-code", [], "'<b>`x`' is odd.", "See `riskglass inspect`.")
    said = html.fromstring(page(document_of(Findings([found])), {})).xpath("//main//p")[0]
    assert said.text_content() == "'<b>`x`' is odd. See riskglass inspect. a-code"
    assert [code.text for code in said.iter("code")] == ["riskglass inspect", "a-code"]


def test_in_word_prose_keeps_clear_of_figures_and_no_row_is_stranded():
    table = ReportTable("t", "T", ["a", "b", "c"], [Row(["x", "1", "y"])] * 30, prose=(0, 2))
    rows = docx.Document(BytesIO(word_file(document_of(table), {}))).tables[0].rows
    formats = [[cell.paragraphs[0].paragraph_format for cell in row.cells] for row in rows]
    assert [bool(each.left_indent) for each in formats[1]] == [False, False, True]
    may_end_a_page = [at for at, row in enumerate(formats) if not row[0].keep_with_next]
    assert may_end_a_page == list(range(5, 26))


def test_a_private_figure_cannot_enter_a_report():
    with pytest.raises(ValueError, match="may not show single patients, as heatmap does"):
        document_of(Display("heatmap", "", "", print, (1, 1), private=True))


def test_two_tables_cannot_share_a_file():
    with pytest.raises(ValueError, match="needs a name of its own"):
        document_of(ReportTable("t", "A", [], []), ReportTable("t", "B", [], []))


@settings(max_examples=12)
@example("</td><script>x</script>&amp; \x00\x0b\ufffe ]]> {{ 7*7 }}")
@given(st.text(st.characters(exclude_characters="\r\n\t"), min_size=1, max_size=40))
def test_any_text_stays_text_in_both_formats(text):
    table = ReportTable("t", text, [text, "b"], [Row([text, CrossReference(text, "only")])], [text])
    document = document_of(Paragraph(text), table, title=text)
    tree = html.fromstring(page(document, {}))
    assert [cell.text_content() for cell in tree.iter("td")] == [xml_safe(text)] * 2
    assert not tree.xpath("//script")
    word = docx.Document(BytesIO(word_file(document, {})))
    assert [cell.text for cell in word.tables[0].rows[1].cells] == [xml_safe(text)] * 2
