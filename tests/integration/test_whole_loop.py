"""`labeler up`, with real Label Studio, Chromium, and the default GMP.

The teachers are tiny, since the default ones take minutes to fine-tune. Those are tried in
test_first_suggestions.py and test_pretrained.py.
"""

import json
import os
import shutil
import socket
from itertools import cycle
from urllib.parse import urlsplit

import httpx
import pytest
from annotator import Annotator
from sqlalchemy import select
from support import wait_for, write_jsonl

from labeler import Aspect, Project, Sentiment
from labeler.store import links, predictions, tables
from labeler.studio.access import backend_credentials
from labeler.templates import DEMO_POSTS
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration


@pytest.fixture
def settings(tiny_models):
    return {
        "LABELER_SCHEME__ASPECTS": "names",
        "LABELER_TEACHERS__TAGGER": tiny_models.tagger,
        "LABELER_TEACHERS__ENTITY_TAGGER": tiny_models.entity_tagger,
        "LABELER_TEACHERS__SENTIMENT": tiny_models.sentiment,
        "LABELER_TEACHERS__POOL_SIZE": "4",
        # Second opinions would change the marks and the order at a moment that cannot be foreseen.
        "LABELER_CONTEXT__ENABLED": "false",
        "LABELER_TRAINING__MAX_STEPS": "6",
        "LABELER_TRAINING__BATCH_SIZE": "4",
        "LABELER_LOOP__RETRAIN_EVERY": "2",
    }


def emoji_posts(path):
    """Half of the demo's labelled posts, and those of its others that open with an emoji."""
    records = [*map(json.loads, DEMO_POSTS.read_text("utf-8").splitlines())]
    labelled = [each for each in records if "aspects" in each][::2]
    others = [each for each in records if "aspects" not in each and ord(each["text"][0]) > 0xFFFF]
    pictures = cycle(("tower.png", "beach.png"))  # each takes seconds to read on a slow machine
    return write_jsonl(path, (each | {"image": next(pictures)} for each in labelled + others))


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_the_whole_loop(tmp_path, settings, unused_studio, start, page):
    folder = tmp_path / "posts"
    shutil.copytree(unused_studio, folder / "studio")
    options = [emoji_posts(tmp_path / "a.jsonl"), "--images", DEMO_POSTS.parent, "--split", "train"]
    up = start(folder, "up", "--no-browser", *options, **settings)
    project_page = up.printed("Label Studio")
    project, workspace = Project(folder), Workspace(folder)

    opened = []

    def published():
        with workspace.database.read() as connection:
            return links.published_ranking(connection, links.active_link(connection))

    def serves(version):
        return (ranking := published()) and ranking.model_version == version

    def front():
        return next(x for x in published().post_ids if x not in [post.id for post in opened])

    def sees(post):
        opened.append(post)
        with workspace.database.read() as connection:
            stored = predictions.stored_predictions(
                connection, published().model_version, [post.id]
            )
        annotator.sees(post, stored[post.id])
        return stored[post.id]

    def goes_on(button):
        """The loop may publish again just before or after Label Studio picks the next post."""
        before = front()
        annotator.press(button)
        text = annotator.post.text_content()
        [post] = (each for each in project.posts() if each.text == text)
        assert post.id in (before, front())
        return post

    def ask_backend(path, event=None):
        headers = {"Authorization": backend_credentials(workspace).header}
        with httpx.Client(base_url=up.printed("ML backend"), trust_env=False) as backend:
            method = "GET" if event is None else "POST"
            backend.request(method, path, json=event, headers=headers).raise_for_status()

    # With no dev labels to measure it on, the first GMP has to be asked for.
    ask_backend("/webhook", {"action": "START_TRAINING"})

    # The hardest post opens, with its picture and GMP's spans.
    wait_for(lambda: serves(1), 600)
    [first] = project.posts([project.next_posts(1)[0].post_id])
    login = map(up.printed, ("Email", "Password"))
    annotator = Annotator(page, project_page, *login, by_the_list=True)
    suggested = sees(first)
    page.wait_for_function("document.querySelector('.labeler-picture img')?.naturalWidth == 480")
    if screenshot := os.environ.get("SCREENSHOT"):
        page.wait_for_timeout(2000)
        page.screenshot(path=screenshot)

    # One span is drawn again by hand, after the emoji, with another sentiment.
    old, *kept = suggested.likeliest
    assert old.start > 0
    other = Sentiment.NEG if old.sentiment is Sentiment.POS else Sentiment.POS
    corrected = Aspect(old.start, old.end, other)
    annotator.redraw_first_mark(first.text, corrected)
    skipped = goes_on("Submit current annotation")
    assert wait_for(lambda: project.posts([first.id])[0].aspects) == (corrected, *kept)
    with workspace.database.read() as connection:
        query = select(tables.label_revisions).filter_by(post_id=first.id)
        revision = connection.execute(query).one()
    assert revision.annotator == up.printed("Email")
    assert revision.shown["model_version"].startswith("gmp-1 ")

    # A skip gives no label, so it takes one more to start a retrain.
    sees(skipped)
    sees(goes_on("skip-task"))
    sees(goes_on("Submit current annotation"))
    wait_for(lambda: project.status().training)
    status = project.status()
    assert (status.labelled, project.posts([skipped.id])[0].aspects) == (26, None)

    ask_backend("/health")
    ask_backend("/webhook", {})
    assert project.status().training

    # The open task can still be submitted, and the next is the new model's hardest.
    wait_for(lambda: serves(2), 600)
    assert (project.models()[1].labels, project.models()[1].recipe) == (26, "quick")
    assert published().post_ids[0] == project.next_posts(1)[0].post_id
    sees(goes_on("Submit current annotation"))

    # Ctrl-C keeps the last label and stops both servers.
    assert project.status().running.problems == []
    assert up.interrupt() == 0
    assert (project.status().labelled, project.status().running) == (27, None)
    assert not is_listening(project_page)
    assert not is_listening(status.running.backend_url)

    # Run again, it resumes. Killed outright, it still leaves nothing behind.
    again = start(folder, "up", "--no-browser", **settings)
    project_page = again.printed("Label Studio")
    assert project_page.endswith("/projects/1/data")
    assert (project.status().labelled, project.status().running.problems) == (27, [])
    again.process.kill()
    wait_for(lambda: not is_listening(project_page))
