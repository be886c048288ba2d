"""The report in Chromium."""

import pytest
from PIL import Image
from playwright.sync_api import expect
from support import PLACES, record, studio_task, write_jsonl

from labeler.core.predictions import PredictedAspect, Prediction
from labeler.models.scoring import Scorer

pytestmark = pytest.mark.integration

MARKUP = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script>&amp;'
SECTIONS = 9


def shown(project, page, sections=SECTIONS, **options):
    project.report(project.folder / "report.html", **options)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.set_content((project.folder / "report.html").read_text("utf-8"))
    expect(page.locator("section:not([id]) h2")).to_have_count(sections)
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


def test_twelve_labels_and_categories_in_any_script_fit_and_stay_text(
    project, page, tmp_path, monkeypatch
):
    labels = ["positive", "negative", "none", "$x^2$", '"><i>', "非常满意", "محايد جدا"]
    labels += ["W" * 50, "somewhat positive on the whole", "1", "2", "😀"]
    categories = ["food", "<script>", "接客", "שירות", "V" * 50]

    def aspects(number):
        label, category = labels[number % 12], categories[number % 5]
        return [
            (0, 5, label, category),
            (0, 5, labels[0], categories[number % 5 - 1]),
            (0, 0, label, "food"),
        ][: 1 + number // 7 % 3]

    def predicted(post):
        found = aspects(int(post.id) + (int(post.id) % 7 == 0))
        return Prediction(
            tuple(
                PredictedAspect(
                    x,
                    y,
                    {z: 0.04 + 0.52 * (z == label) for z in labels},
                    categories={category: 0.9},
                )
                for x, y, label, category in found
            )
        )

    def row(number):
        opening = "الأكل كان رائعا" if number % 2 else "Pasta was fine"
        text = f"{opening} {' '.join(x + str(number) for x in 'abcde')}!"
        given = [
            {"start": x if y else None, "end": y or None, "sentiment": label, "category": category}
            for x, y, label, category in aspects(number)
        ]
        return {"id": str(number), "text": text, "aspects": given, "shop": "ab"[number % 2]}

    monkeypatch.setattr(Scorer, "predict", lambda _, version, items, *__: map(predicted, items))
    project.set_scheme(labels=labels, categories=categories, language="en")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", map(row, range(400))), unlabelled=True)
    drawn = [int(pick.post_id) for pick in project.next_posts(project.collect_blind(60))]
    twice = [row(x) | {"annotator": name} for x in drawn for name in ("al", "bo")]
    project.import_files(write_jsonl(tmp_path / "b.jsonl", twice))
    shown(project, page, SECTIONS + len(labels), by="shop")

    expect(page.locator(".confusion thead bdi")).to_have_text([*labels, "NONE"])
    for section in ("#categories > .category", "#category-scores", "#category-agreement"):
        expect(page.locator(section).get_by_text("<script>")).to_be_visible()
    assert page.locator("script").count() == 0
    assert page.locator(".confusion th").first.bounding_box()["width"] > 100
    arabic = page.locator("article p", has_text="الأكل").first
    assert arabic.evaluate("only => getComputedStyle(only).direction") == "rtl"
    assert ": " in arabic.locator("mark").get_attribute("data-said")
