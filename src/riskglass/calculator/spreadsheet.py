"""calculator.xlsx: an equation as a form whose risk is computed by the sheet's own formulas."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Protection, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from riskglass.calculator.about import About, about_model
from riskglass.calculator.form import FormField, questions_of
from riskglass.calculator.formulas import MOST_COMBINATIONS, Working, working_of
from riskglass.clinical.changes import Ordering, orderings
from riskglass.cohort.new.coding import without_outliers
from riskglass.model.card import ModelCard
from riskglass.model.equation import Equation

_bold = partial(Font, "Calibri", bold=True)
_BOLD, _WRAPPED = _bold(11), Alignment(wrap_text=True, vertical="center")
_BOX = Border(**dict.fromkeys(("left", "right", "top", "bottom"), Side("thin", color="7B8794")))
_WIDTHS = {"A": 36, "B": 26, "C": 42, "D": 38}
_FIRST_RISK = 4


def _say(sheet: Worksheet, row: int, column: int, text: str, font: Font | None = None) -> Cell:
    """Text that stays text, even if it begins as a formula does."""
    cell = sheet.cell(row, column, ILLEGAL_CHARACTERS_RE.sub(" ", text))
    cell.data_type, cell.quotePrefix = "s", True
    if font:
        cell.font = font
    return cell


def _paragraph(sheet: Worksheet, row: int, text: str, font: Font | None = None) -> None:
    _say(sheet, row, 1, text, font).alignment = _WRAPPED
    sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(_WIDTHS))
    # Merged cells do not grow to fit their text.
    size = font.sz if font and font.sz else 11
    sheet.row_dimensions[row].height = 1.45 * size * (1 + len(text) * size // 1450)


class _Form:
    """The first sheet. `codes` has, by place, the formula of each answer's coded value."""

    def __init__(
        self,
        book: Workbook,
        questions: Sequence[FormField],
        first: int,
        orderings: Sequence[Ordering],
    ) -> None:
        self.sheet, self.lists = book["Risk"], book["Lists"]
        self.rows = {each.place: row for row, each in enumerate(questions, start=first)}
        self.orderings = orderings
        self.codes: dict[int, str] = {}
        self.unknown = "?"
        while any(self.unknown in each.levels for each in questions):
            self.unknown += "?"

    def ask(self, question: FormField, title: str, if_missing: str) -> None:
        row = self.rows[question.place]
        _say(self.sheet, row, 1, title).alignment = _WRAPPED
        _say(self.sheet, row, 4, if_missing).alignment = _WRAPPED
        box = self.sheet.cell(row, 2)
        box.border, box.protection = _BOX, Protection(locked=False)
        box.fill, box.alignment = (
            PatternFill("solid", fgColor="FFF9E5"),
            Alignment("center", "center", wrap_text=True),
        )
        rule, check = (self._choice if question.levels else self._number)(question, box)
        rule.showErrorMessage = rule.allow_blank = True
        rule.add(box)
        self.sheet.add_data_validation(rule)
        known = f'IF(EXACT(B{row},"{self.unknown}"),"Not known",{check})'
        self.sheet.cell(row, 3, f'=IF(B{row}="","To answer",{known})').alignment = _WRAPPED

    def _choice(self, question: FormField, box: Cell) -> tuple[DataValidation, str]:
        column, count = self.lists.max_column + bool(self.lists["A1"].value), len(question.levels)
        for row, text in enumerate((*question.levels, self.unknown), start=1):
            _say(self.lists, row, column, text).number_format = "@"
        # As text, a level such as "5-10" or "=1" is not taken for a date or a formula.
        box.number_format, letter = "@", get_column_letter(column)
        levels = f"Lists!${letter}$1:${letter}${count}"
        # MATCH would ignore case, and read * and ? as wildcards.
        found = f"SUMPRODUCT(EXACT({levels},Risk!$B${box.row})*ROW({levels}))"
        self.codes[question.place] = f"IF({found}>0,{found}-1,NA())"
        rule = DataValidation("list", formula1=f"Lists!${letter}$1:${letter}${count + 1}")
        rule.error = "Choose from the list."
        return rule, f'IF({found}>0,"OK","Wrong: choose from the list")'

    def _number(self, question: FormField, box: Cell) -> tuple[DataValidation, str]:
        at, check = box.coordinate, '"OK"'
        self.codes[question.place] = f"IF(ISNUMBER(Risk!$B${box.row}),Risk!$B${box.row},NA())"
        valid, error = f"ISNUMBER({at})", "Type a number"
        if question.observed:
            low, high = question.observed
            outside = f'"Outside the study’s range of {low:g} to {high:g}"'
            check = f"IF(OR({at}<{low!r},{at}>{high!r}),{outside},{check})"
        for each in self.orderings:
            if each.lower == question.place and each.upper in self.rows:
                row = self.rows[each.upper]
                above = f"IF(ISNUMBER(B{row}),{at}>={each.factor!r}*B{row},FALSE)"
                check = f'IF({above},"Wrong: it must be lower than "&A{row},{check})'
        if question.plausible:
            low, high = question.plausible
            valid, error = (
                f"AND({valid},{at}>={low!r},{at}<={high!r})",
                f"{error} from {low:g} to {high:g}",
            )
        check = f'IF({valid},{check},"Wrong: {error.lower()}")'
        if codes := ",".join(f"{at}={code!r}" for code in question.missing_codes):
            check = (
                f'IF(OR({codes}),"Wrong: this code means not known. Type {self.unknown}",{check})'
            )
        rule = DataValidation("custom", formula1=f'OR(EXACT({at},"{self.unknown}"),{valid})')
        rule.error = f"{error}, or {self.unknown} if it is not known."
        return rule, check

    def result(self, risk: str, too_many: str) -> str:
        """The formula that shows a risk, or else why there is none."""
        checks = f"C{min(self.rows.values())}:C{max(self.rows.values())}"
        reasons = {
            f'SUMPRODUCT(--(LEFT({checks},5)="Wrong"))>0': "Correct an answer",
            f'COUNTIF({checks},"To answer")>0': "Answer every question",
            f'COUNTIF({checks},"Not known")={len(self.rows)}': "Nothing is known",
            too_many: "Too many are not known",
        }
        shown = f'IFERROR({risk},"No risk for these answers")'
        for test, reason in reversed(reasons.items()):
            shown = f'IF({test},"{reason}",{shown})'
        return f"={shown}"


def _remarks(about: About) -> Iterator[str]:
    if about.origin:
        yield f"Where it comes from: {about.origin}"
    if about.population or about.cohort:
        yield f"Built on: {'. '.join(filter(None, (about.population, about.cohort)))}"
    yield from (f"{title}: {value}. {reading}" for title, value, reading in about.measures)
    yield "A research tool, not a medical device. Its risks may not hold for other populations."


def _write_working(sheet: Worksheet, working: Working) -> None:
    note = "#N/A means that a value is not known."
    if working.combinations > 1:
        note += (
            " Where categories are not known, each further column takes other levels for them, and"
            f" the risks are averaged. There is room for {MOST_COMBINATIONS} combinations."
        )
    _say(sheet, 1, 1, note)
    for column, title in enumerate(("Quantity", "Coefficient", "Value"), start=1):
        _say(sheet, 2, column, title, _BOLD)
    for row, line in enumerate(working.lines, start=working.first_row):
        _say(sheet, row, 1, line.label)
        for column, value in enumerate((line.coefficient, *line.formulas), start=2):
            sheet.cell(row, column, f"={value}" if isinstance(value, str) else value)
    sheet.column_dimensions["A"].width = 50
    sheet.column_dimensions["B"].width = sheet.column_dimensions["C"].width = 14


def _if_missing(equation: Equation, question: FormField) -> str:
    own = next((each for each in equation.inputs if each.column == question.place), None)
    if own is None:
        return "What is computed from it is not known either"
    if own.flagged:
        return "That has a coefficient of its own"
    return "The risks at its levels are averaged" if own.shares is not None else own.if_missing


def spreadsheet(equation: Equation, card: ModelCard) -> bytes:
    """For an equation that can be used `by_hand`."""
    model, about = equation.model, about_model(equation.model, card)
    asked = model.model_copy(update={"variables": without_outliers(model.variables, card.cohort)})
    questions = [each for each in questions_of(asked) if each.needed]
    book = Workbook()
    book.remove(book.active)
    sheet, *_ = map(book.create_sheet, ("Risk", "Working", "Lists"))
    alarms = [*about.serious, *([] if about.trusted else ["It did no better than chance."])]
    header = _FIRST_RISK + len(equation.risks(equation.intercept)) + 1
    form = _Form(book, questions, header + 1, orderings(model.variables.predictors))
    _paragraph(sheet, 1, about.title, _bold(15))
    how = f"Fill in every yellow cell. Give {form.unknown} for a value that is not known."
    _paragraph(sheet, 2, how)
    if alarms:
        warning = f"Do not rely on this model. {' '.join(alarms)}"
        _paragraph(sheet, 3, warning, _bold(11, color="B23C00"))
    for column, title in enumerate(("Predictor", "Answer", "Check", "If it is not known"), start=1):
        _say(sheet, header, column, title, _BOLD)
    for each in questions:
        title = model.variables.predictors[each.place].title_with_unit
        form.ask(each, title, _if_missing(equation, each))
    working = working_of(equation, form.codes)
    _write_working(book["Working"], working)
    for row, (name, risk) in enumerate(working.risks.items(), start=_FIRST_RISK):
        _say(sheet, row, 1, name, _bold(13))
        cell = sheet.cell(row, 2, form.result(risk, working.too_many))
        cell.font = _bold(13)
        cell.number_format = '[<0.0005]"<0.1%";[>0.9995]">99.9%";0.0%'
    for row, text in enumerate(_remarks(about), start=header + len(questions) + 2):
        _paragraph(sheet, row, text)
    for letter, width in _WIDTHS.items():
        sheet.column_dimensions[letter].width = width
    sheet.sheet_view.showGridLines, sheet.sheet_properties.pageSetUpPr.fitToPage = False, True
    for each in book:
        # With no password: it guards against a slip, and hides nothing.
        each.protection.sheet, each.protection.formatColumns = True, False
    return _saved(book)


def _saved(book: Workbook) -> bytes:
    """With no date of writing, so that one model always gives one file."""
    book.properties.created = book.properties.modified = datetime(2000, 1, 1)
    book.properties.creator = "riskglass"
    dated, file = BytesIO(), BytesIO()
    ExcelWriter(book, ZipFile(dated, "w")).save()
    with ZipFile(dated) as parts, ZipFile(file, "w") as archive:
        for name in parts.namelist():
            archive.writestr(ZipInfo(name), parts.read(name), ZIP_DEFLATED)
    return file.getvalue()
