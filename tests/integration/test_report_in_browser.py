"""The report in Chromium."""

import pytest
from PIL import Image
from playwright.sync_api import expect
from support import PLACES, record, studio_task, write_jsonl

pytestmark = pytest.mark.integration

MARKUP = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script>&amp;'
SECTIONS = 9


def shown(project, page):
    project.report(project.folder / "report.html")
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.set_content((project.folder / "report.html").read_text("utf-8"))
    expect(page.locator("section:not([id]) h2")).to_have_count(SECTIONS)
    assert (problems, [url for url in requests if not url.startswith("data:")]) == ([], [])
    for width in (390, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        cut_off = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert page.locator("section").evaluate_all(cut_off) == 0


def test_an_empty_project(project, page):
    shown(project, page)
    expect(page.get_by_text("No model has been trained yet.")).to_be_visible()
    expect(page.get_by_text("That needs 5 labelled dev posts")).to_be_visible()
    expect(page.locator("svg, article")).to_have_count(0)


def test_a_full_project_shows_markup_as_text(trained, page, tmp_path):
    Image.new("RGB", (60, 40), "red").save(tmp_path / "a.png")
    rows = [record(f"we love [{place}+] we", split="dev") for place in PLACES]
    rows.append({"id": "p", "text": f"we love Oslo {MARKUP}", "image": "a.png", "split": "train"})
    rows.append(studio_task("Rome", (MARKUP, "[Rome+]"), ("bo", "[Rome+]")))
    rows.append(studio_task("Lima", ("al", "[Lima+]"), ("bo", "[Lima-]")))
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    trained.import_contexts(write_jsonl(tmp_path / "b.jsonl", [{"id": "p", "context": MARKUP}]))
    trained.sample_per_combo("POS=4,NEG=40")
    trained.retrain(quick=True)
    shown(trained, page)

    hardest = page.locator("article")
    expect(hardest.locator("p").first).to_have_text(f"we love Oslo {MARKUP}")
    expect(hardest.locator("p").last).to_contain_text(MARKUP)
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    expect(page.get_by_text("set aside: 1 disputed, 0 invalid, 0 unusable")).to_be_visible()
    expect(page.get_by_text("6 of 40")).to_be_visible()
    assert page.locator("img").evaluate("only => only.naturalWidth") == 60
    assert (page.locator("svg").count(), page.locator("script").count()) == (2, 0)
    assert page.evaluate("window.ran") is None
