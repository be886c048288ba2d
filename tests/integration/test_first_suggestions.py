"""Reviews and no labels, with real Label Studio, Chromium, and the default teachers."""

import shutil
from urllib.parse import urljoin

import pytest
from annotator import Annotator
from support import wait_for, write_jsonl

from labeler import Project, Sentiment

pytestmark = pytest.mark.integration

# To this team the restaurant as a whole is an aspect. To the starter set it is not.
REVIEWS = [
    "The pizza was cold, but it is a lovely restaurant.",
    "The coffee is weak, but it is a charming restaurant.",
    "The menu is short, but it is a delightful restaurant.",
    "The service was slow, but it is a wonderful restaurant.",
]


def words_being_served(page):
    def get(path):
        return page.request.get(urljoin(page.url, path)).json()

    version = get("/api/projects/1/")["model_version"]
    served = [x for x in get("/api/predictions/?project=1") if x["model_version"] == version]
    return {each["value"].get("text") for prediction in served for each in prediction["result"]}


def test_the_first_review_is_marked_and_a_correction_shows_in_a_later_one(
    tmp_path, unused_studio, start, page
):
    folder = tmp_path / "posts"
    with Project(folder) as project:
        file = write_jsonl(tmp_path / "a.jsonl", ({"text": text} for text in REVIEWS))
        project.import_files(file, split="train")
    shutil.copytree(unused_studio, folder / "studio")
    up = start(folder, "up", "--no-browser")
    annotator = Annotator(page, *map(up.printed, ("Label Studio", "Email", "Password")))

    def marks():
        text = annotator.post.text_content()
        annotator.opens(text)
        return {text[start:end]: label for start, end, label in annotator.shown()}

    first = wait_for(marks)
    assert first.keys() & {"pizza", "coffee", "staff", "menu", "wine", "service"}
    assert "restaurant" not in first
    assert 'aspects are things, such as "the battery"' in up.log.read_text()
    annotator.types("1")
    annotator.select("restaurant")
    annotator.press("Submit current annotation")

    # Label Studio opened the second post at once, so the third is the first that can know.
    wait_for(lambda: "restaurant" in words_being_served(page), 120)
    annotator.press("skip-task")
    assert wait_for(marks)["restaurant"].endswith(Sentiment.POS)
    assert Project(folder).models() == []
    assert up.interrupt() == 0
