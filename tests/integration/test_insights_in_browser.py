"""The report's insights in Chromium."""

import pytest
from playwright.sync_api import expect
from support import record, write_jsonl

pytestmark = pytest.mark.integration

MARKUP = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script>&amp;'


def own_words(number):
    """So that the posts are no near-duplicates."""
    return " ".join(f"{letter}{number}" for letter in "abcdefgh")


def test_charts_fit_a_laptop_and_a_phone_and_show_markup_as_text(
    project, page, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    shops = [MARKUP, "W" * 200, "متجر الكتب"]
    rows = [
        record(
            f"{n} love [{MARKUP}+] {own_words(n)}" if n % 2 else f"{n} hate [{'o' * 200}-]",
            id=str(n),
        )
        | {"<b>shop": shops[n % 3]}
        for n in range(500)
    ]
    project.import_files(write_jsonl(tmp_path / "all.jsonl", rows), unlabelled=True)
    drawn = {pick.post_id for pick in project.next_posts(project.collect_blind(90))}
    project.import_files(
        write_jsonl(tmp_path / "some.jsonl", (x for x in rows if x["id"] in drawn))
    )
    positive = project.report(tmp_path / "report.html", by="<b>shop").insights.shares[0]
    page.set_content((tmp_path / "report.html").read_text("utf-8"))

    expect(page.locator("#shares h2")).to_have_text("What the posts say, by <b>shop")
    expect(page.locator("#shares").get_by_text(MARKUP)).to_be_visible()
    expect(page.locator("#praised mark").first).to_have_text(MARKUP)
    assert (page.locator("img, script").count(), page.evaluate("window.ran")) == (0, None)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        cut_off = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert page.locator("section").evaluate_all(cut_off) == 0
        scale, line = (page.locator(x).first.bounding_box() for x in (".scale", ".scale u"))
        assert scale["width"] > 100
        assert (line["x"] - scale["x"]) / scale["width"] == pytest.approx(positive.low, abs=0.01)
