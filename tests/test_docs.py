"""The manual's tables and examples match the product."""

import re
import runpy
from pathlib import Path

import pytest
from support import LABELLED, read_file, write_jsonl

DOCS = Path(__file__).parent.parent / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_generated_reference_is_current():
    for path, text in runpy.run_path(DOCS / "generate.py")["pages"]():
        assert path.read_text("utf-8") == text, "Run `make docs`."


def test_every_link_between_pages_leads_somewhere():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?(.*?)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                anchors = {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles}
                assert anchor in anchors, (page.name, file, anchor)


@pytest.mark.parametrize(("index", "name"), [(0, "a.jsonl"), (2, "a.json")])
def test_the_example_files_are_read(tmp_path, index, name):
    (tmp_path / name).write_text(examples("formats.md", "json")[index])
    [post] = read_file(tmp_path / name)
    assert [post.text[each.start : each.end] for each in post.aspects] == ["Paris"]


@pytest.mark.usefixtures("brief_training")
def test_the_python_example_runs(tmp_path, monkeypatch, tiny_settings):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews" / "labeler.toml").write_text(tiny_settings)
    write_jsonl(tmp_path / "posts.jsonl", LABELLED)
    (tmp_path / "pictures").mkdir()
    exec(examples("python.md", "python")[0], {})
    assert len(read_file(tmp_path / "labels.csv")) == len(LABELLED)
