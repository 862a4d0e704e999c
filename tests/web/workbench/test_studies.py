"""Each kind of study, from upload to report in Chromium at a phone's width, with no TOML typed.

Its model must be the one that `riskglass fit` makes from a study file written by hand.
"""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.browser import PHONE, opened
from support.clinic import clinic
from support.follow_up import simulated
from support.serving import served
from support.workbench import long_labs

import riskglass

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served("--folder", tmp_path_factory.mktemp("bench"), "--jobs", 1) as server:
        yield server


class User:
    def __init__(self, page, folder, client):
        self.page, self.folder, self.client = page, folder, client

    def field(self, label):
        return self.page.get_by_label(label).locator("visible=true").last

    def leaving(self):
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 375
        return self.page.expect_navigation()

    def press(self, name, role="button"):
        with self.leaving():
            self.page.get_by_role(role, name=name).first.click()

    def upload(self, table, name="patients.csv", label="Your table"):
        table.to_csv(self.folder / name, index=False)
        with self.leaving():
            self.field(label).set_input_files(self.folder / name)

    def pick(self, name, value):
        """Choose from a list that refreshes the page."""
        with self.leaving():
            self.page.locator(f"[name='{name}']").select_option(value)

    def open(self, title):
        self.page.locator("summary", has_text=title).click()

    def come_back_later(self):
        """Drawing the progress bar would take as much CPU as the run."""
        address = self.page.url
        self.page.goto("about:blank")
        for _ in range(1200):
            if self.client.get(f"{address}/progress").status_code == 204:
                break
            time.sleep(0.5)
        self.page.goto(address)

    def download(self, words, name):
        with self.page.expect_download() as saved:
            self.page.get_by_role("link", name=words).click()
        saved.value.save_as(self.folder / name)
        return self.folder / name

    def build(self, study, learner=None):
        """Build the model, check it against the study file's, and give the report's text."""
        ticked = [box.input_value() for box in self.page.locator("[name=used]:checked").all()]
        self.page.get_by_role("radio", name="Quick").check()
        if learner:
            self.open("Kinds of model")
            self.page.locator(f"[name=learner][value={learner}]").check()
        self.press("Build the model")
        self.page.get_by_text("Running for").wait_for()
        self.come_back_later()
        assert self.page.locator(".verdict").count(), self.page.inner_text("main")
        built = riskglass.load(self.download("To score, validate or serve", "model.riskglass"))
        (self.folder / "study.toml").write_text(f'data = "patients.csv"\n{study}')
        learners = learner and [learner]
        wanted = riskglass.fit(
            self.folder / "study.toml", effort="quick", learners=learners, jobs=1
        )
        assert list(built.predictors) == ticked
        assert built.risk_model.model_dump_json() == wanted.risk_model.model_dump_json()
        assert built.card.validated == wanted.card.validated
        self.press("Read the report", "link")
        return self.page.inner_text("body")


@pytest.fixture
def user(chromium, server, tmp_path):
    with opened(chromium, **PHONE) as page:
        page.set_default_timeout(180_000)
        page.goto(server.link)
        page.locator(".drop").wait_for()
        yield User(page, tmp_path, server.client)


def test_a_fixed_regression_with_criteria_a_prevalence_sites_a_marker_and_a_sensitivity(user):
    rng, patients = np.random.default_rng(0), clinic(260).drop(columns="sex")
    patients.loc[::9, "bmi"] = np.nan
    user.upload(patients.assign(centre=rng.choice(["north", "south", "west"], 260)))
    user.press("Next: the outcome")
    user.pick("outcome", "ill")
    user.press("Next: the design")
    user.open("Who is eligible")
    user.pick("eligibility.0.column", "age")
    user.field("At least").fill("35")
    user.pick("eligibility.1.column", "smoking")
    user.field("never").check()
    user.field("former").check()
    user.open("How the patients were sampled")
    user.field("Patients were chosen").select_option("case-control")
    user.field("Prevalence in the population").fill("5")
    user.open("Missing values")
    user.field("Method for missing").select_option(label="The median alone")
    user.open("how the model is tested")
    user.field("Test the model by").select_option(label="Holding out each site")
    user.page.locator("[name=site]").select_option("centre")
    user.open("Decision threshold")
    user.field("Choose the threshold by").select_option(label="A sensitivity to reach")
    user.field("Sensitivity, in %").fill("90")
    user.open("Added markers")
    user.page.locator("[name=added][value=marker]").check()
    user.open("A regression fixed in advance")
    user.field("Its terms").fill("age + log(bmi) + marker")
    user.press("Next: review")
    assert user.page.locator("[name=used]:enabled").count() == 0
    said = user.page.inner_text(".statement")
    for words in ("3 predictors", "“age” is at least 35", "each site", "sensitivity of 90%"):
        assert words in said
    study = """
        outcome = "ill"
        terms = "age + log(bmi) + marker"
        prevalence = 0.05
        site = "centre"
        added = ["marker"]
        eligibility = [
            { column = "age", at_least = 35 }, { column = "smoking", keep = ["former", "never"] }
        ]
        steps.imputation = "median"
        validation.scheme = "site"
        threshold = { rule = "sensitivity", value = 0.9 }
    """
    assert "north" in user.build(study)


def test_a_time_to_an_event_with_weights_a_long_table_joined_and_validation_by_time(user):
    patients, labs = long_labs(simulated(240).drop(columns=["noise", "score"]))
    factor = np.random.default_rng(1).uniform(1, 3, 240).round(2)
    user.upload(patients.assign(entry=2010 + np.arange(240) % 10, factor=factor))
    user.press("Join files or rows")
    user.page.locator("[name=id]").select_option("patient_id")
    user.upload(labs, "labs.csv", "A further file")
    user.press("last value by 'taken', on or before 'admitted'")
    user.press("Back to the columns")
    user.press("Next: the outcome")
    user.pick("outcome", "status")
    user.page.get_by_role("radio", name="relapse").check()
    user.open("Time to the event")
    user.field("The column of times").select_option("years")
    user.page.locator("[name=horizon]").fill("5")
    user.page.locator("[name=competing][value=died]").check()
    # Leaving by the steps loses nothing.
    user.press("1 Columns")
    user.press("3 Design")
    user.open("how the model is tested")
    user.field("Test the model by").select_option("time")
    user.field("Share held out").fill("40")
    user.field("Date or year of entry").select_option("entry")
    user.open("How the patients were sampled")
    user.field("Sampling weight").select_option("factor")
    user.press("Next: review")
    user.field("sodium").uncheck()
    assert "It will use 2 predictors" in user.page.inner_text(".statement")
    study = """
        outcome = "status"
        event = "relapse"
        follow_up = "years"
        horizon = 5
        competing = "died"
        id = "patient_id"
        index_date = "admitted"
        time = "entry"
        weight = "factor"
        exclude = ["sodium"]
        validation = { scheme = "time", holdout = 0.4 }
        [join.labs]
        data = "labs.csv"
        names_from = "test"
        values_from = "result"
        date = "taken"
        take = "last"
    """
    assert "5 years" in user.build(study, "cox")


def test_grades_in_a_redcap_export_with_its_dictionary(user):
    patients = clinic(150)
    score = patients.age / 15 + np.random.default_rng(1).logistic(size=150)
    grade = np.array([2, 3, 1])[np.digitize(score, [2.9, 4.4])]
    user.upload(patients[["age", "bmi"]].assign(gums=grade).rename_axis("record_id").reset_index())
    fields = [
        ("record_id", "text", "ID", ""),
        ("age", "text", "Age", ""),
        ("bmi", "text", "BMI", ""),
    ]
    fields += [("gums", "radio", "Gums", "1, Bleeding | 2, Firm | 3, Swollen")]
    headings = ["field_name", "field_type", "field_label", "select_choices_or_calculations"]
    user.press("Join files or rows")
    user.page.get_by_role("radio", name="REDCap").check()
    dictionary = pd.DataFrame(fields, columns=headings).assign(form_name="visit")
    user.upload(dictionary, "dictionary.csv", "A further file")
    user.press("2 Outcome")
    user.pick("outcome", "gums")
    user.open("Grades")
    for place, level in enumerate(["Firm", "Swollen", "Bleeding"], start=1):
        user.field(f"Grade {place}").select_option(level)
    user.press("4 Review")
    study = """
        outcome = "gums"
        order = ["Firm", "Swollen", "Bleeding"]
        redcap.dictionary = "dictionary.csv"
    """
    assert "Swollen" in user.build(study, "ordinal")


def test_a_published_equation_is_typed_in_then_scores_and_is_validated(user):
    user.press("Use a published model", "link")
    user.page.locator("[name=outcome]").fill("ill")
    user.field("Kind of model").select_option("logit")
    user.field("Intercept").fill("-1,2")
    for row, (term, coefficient) in enumerate(
        {"(age - 55) / 10": "0.4", "sex == 'male'": "0.5"}.items()
    ):
        user.page.locator(f"[name='terms.{row}.name']").fill(term)
        user.page.get_by_label("Coefficient").nth(row).fill(coefficient)
    user.press("Next: describe its columns")
    user.field("Values of a category").fill("female; male")
    user.press("Import the model")
    user.come_back_later()
    model, patients = user.page.url, clinic(150)
    patients.to_csv(user.folder / "ours.csv", index=False)

    user.field("The other file").set_input_files(user.folder / "ours.csv")
    user.press("Give each patient a risk")
    user.press("Score the patients")
    user.come_back_later()
    risks = pd.read_csv(user.download("Download the risks", "risks.csv")).risk
    by_hand = expit(-1.2 + 0.04 * (patients.age - 55) + 0.5 * (patients.sex == "male"))
    np.testing.assert_allclose(risks, by_hand, atol=1e-12)

    user.page.goto(model)
    user.field("The other file").set_input_files(user.folder / "ours.csv")
    user.press("Validate the model on them")
    user.press("Validate the model")
    user.come_back_later()
    user.press("Read the report", "link")
    assert "AUROC" in user.page.inner_text("body")


def test_a_list_that_refreshes_the_page_can_be_browsed_by_keyboard(user):
    user.upload(clinic(60))
    user.press("2 Outcome")
    outcome = user.page.locator("[name=outcome]")
    outcome.focus()
    for _ in range(3):
        user.page.keyboard.press("ArrowDown")
    with user.leaving():
        user.page.keyboard.press("Tab")
    assert user.page.evaluate("document.activeElement.value") == "ill"
    assert user.page.get_by_role("radio", name="yes").is_checked()
