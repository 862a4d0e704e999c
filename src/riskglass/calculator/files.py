"""The files that let a clinic use a model without riskglass."""

from riskglass.calculator.card import card_page
from riskglass.calculator.page import calculator_page
from riskglass.calculator.spreadsheet import spreadsheet
from riskglass.model.equation import equation_of
from riskglass.model.saved import SavedModel

CLINIC_FILES = ("calculator.html", "calculator.xlsx", "card.html")


def clinic_files(saved: SavedModel) -> dict[str, bytes]:
    """By name: the calculator, an equation's spreadsheet, and the card of a points score."""
    model, card = saved.risk_model, saved.card
    files = {"calculator.html": calculator_page(model, card).encode()}
    if (equation := equation_of(model, card)) and equation.by_hand:
        files["calculator.xlsx"] = spreadsheet(equation, card)
    if model.items:
        files["card.html"] = card_page(model, card).encode()
    return files
