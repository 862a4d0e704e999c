import queue
import webbrowser
from zipfile import is_zipfile

import pytest
from support.browser import PHONE, opened
from support.clinic import clinic
from support.serving import served

import riskglass
from riskglass.web.server import _browser_opened

pytestmark = pytest.mark.browser


def test_from_upload_to_report_to_calculator_to_service(chromium, tmp_path, monkeypatch):
    patients = clinic(200)[["age", "bmi", "ill"]].replace({"yes": "case", "no": "control"})
    patients.assign(treated=patients.ill).to_csv(tmp_path / "clinic.csv", index=False)
    with (
        served("--folder", tmp_path / "bench", "--jobs", 1) as server,
        opened(chromium, **PHONE) as page,
    ):
        page.set_default_timeout(180_000)
        asked = []
        page.on("request", lambda request: asked.append(request.url))

        def press(name, role="button"):
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            with page.expect_navigation():
                page.get_by_role(role, name=name).click()

        launches = queue.Queue()
        monkeypatch.setattr(webbrowser, "open", launches.put)
        with _browser_opened(server.link):
            launch = launches.get(timeout=30)
            assert server.token not in launch
            page.goto(launch)
            page.locator(".drop").wait_for()
        page.get_by_label("Your table").set_input_files(tmp_path / "clinic.csv")
        page.locator("summary", has_text="bmi").click()
        page.locator("details[open]").get_by_label("Label").fill("Body mass index")
        press("Next: the outcome")
        page.locator("[name=outcome]").select_option("ill")
        page.get_by_role("radio", name="case").check()
        press("Next: the design")
        press("Next: review")
        press("Yes, this is a cohort")
        assert not page.get_by_role("checkbox", name="treated").is_checked()
        ticked = page.locator("[name=used]:checked")
        page.get_by_role("button", name="Untick all").click()
        assert ticked.count() == 0
        assert "It will use 0 predictors" in page.inner_text(".statement")
        page.get_by_label("Body mass index").check()
        press("Check again")
        assert ticked.count() == 1
        page.get_by_role("button", name="Tick all that").click()
        assert [box.input_value() for box in ticked.all()] == ["age", "bmi"]
        page.get_by_role("radio", name="Quick").check()
        page.locator("summary", has_text="Kinds of model").click()
        page.get_by_label("Ridge logistic regression").check()
        press("Build the model")
        page.locator(".stages .over").first.wait_for()
        page.locator(".verdict").wait_for()

        with page.expect_download() as word:
            page.get_by_role("link", name="Word report").click()
        assert is_zipfile(word.value.path())
        with page.expect_download() as saved:
            page.get_by_role("link", name="To score, validate or serve").click()
        saved.value.save_as(tmp_path / "model.riskglass")
        model = riskglass.load(tmp_path / "model.riskglass")

        press("Read the report", "link")
        assert "Body mass index" in page.inner_text("body")
        assert page.locator("figure img").first.evaluate("image => image.naturalWidth") > 0
        page.go_back()
        press("Open the calculator", "link")
        page.get_by_role("textbox", name="age").fill("70")
        page.get_by_role("textbox", name="Body mass index").fill("31")
        page.keyboard.press("Tab")
        risk = model.risk(patients.head(1).assign(age=70, bmi=31)).item()
        page.get_by_text(f"is {100 * risk:.0f}%").first.wait_for(state="attached", timeout=30_000)
        ours = (server.address, launch, "data:", "blob:")
        assert [url for url in asked if not url.startswith(ours)] == []

    with served(tmp_path / "model.riskglass") as server, opened(chromium) as page:
        page.goto(server.address)
        page.get_by_label("Token").fill(server.token)
        page.get_by_role("button", name="Sign in").click()
        page.locator("details[open] textarea").fill('{"patient": {"age": 70, "bmi": 31}}')
        page.get_by_role("button", name="Send").click()
        page.get_by_text(f'"risk": {risk}').wait_for()
