"""What holds for any files. The rows are drawn from few values, so that they often collide."""

import random
from collections import Counter

import pytest
from support import record, studio_task

from labeler.core.posts import are_near_duplicates, plain_words, text_key
from labeler.store import posts

TEXTS = [
    "Cold [food{}]",
    "RT @sam: Cold [food{}]",
    "Loved [Paris{}]",
    "the night train to [Vienna{}] was quiet",
    "the night train to [Vienna{}] was quiet too",
]
SEEDS = range(12)


def random_file(draw, with_ids):
    def row():
        number = draw.randrange(len(TEXTS))
        marked = [TEXTS[number].format(draw.choice("+-=")) for _ in range(2)]
        fields = {"store": draw.choice(["Berlin", "Madrid"])} if has_columns else {}
        fields |= {"post_id": f"{number}-{draw.randrange(2)}"} if with_ids else {}
        fields |= {"split": role} if role else {}
        text = record(marked[0])["text"]
        if is_studio:
            return studio_task(text, *zip(draw.sample("abc", 2), marked, strict=True), **fields)
        return draw.choice([record(marked[0]), {"text": text}, {"text": ""}]) | fields

    is_studio, has_columns = draw.random() < 0.3, draw.random() < 0.6
    role = draw.choice([None, None, "train", "dev", "test"])
    return [row() for _ in range(draw.randint(1, 7))]


def random_files(seed, count=3):
    draw = random.Random(seed)
    return [random_file(draw, with_ids=draw.random() < 0.4) for _ in range(count)]


@pytest.mark.parametrize("seed", SEEDS)
def test_outcomes_add_up_and_importing_twice_equals_importing_once(new_desk, seed):
    desk, files = new_desk(), random_files(seed, 4)
    for together in (files[:2], files[2:3], files[3:]):
        before = len(desk.export())
        report = desk.add(*together)
        assert sum(report.outcomes.values()) == report.rows == sum(map(len, together))
        once = desk.export()
        assert len(once) == before + report.added
        again = desk.add(*together)
        assert (desk.export(), again.added, again.labels_added) == (once, 0, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_an_imports_files_changes_no_label(new_desk, seed):
    def outcome(backwards):
        desk = new_desk()
        desk.add(first if seed % 2 else [])
        desk.add(*files, backwards=backwards)
        return Counter(zip((row["text"] for row in desk.export()), desk.labels(), strict=True))

    first, *files = random_files(seed, 4)
    assert outcome(backwards=False) == outcome(backwards=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_restores_the_export(new_desk, seed):
    desk, exports = new_desk(), []
    for rows in random_files(seed, 4):
        exports.append(desk.export())
        desk.add(rows)
    while exports:
        desk.project.undo_import(len(exports))
        assert desk.export() == exports.pop()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_text_is_both_trained_on_and_held_out(new_desk, seed):
    desk = new_desk()
    for rows in random_files(seed, 4):
        desk.add(rows)
        with desk.project._workspace.database.read() as connection:
            used = posts.pool_ids(connection, 99, apart_from=())
            used += [x.post_id for x in posts.labelled_posts(connection, posts.Role.TRAIN)]
        stored = desk.project.posts()
        given = (row.get("data", row) for row in rows)
        held = {x["text"] for x in given if x.get("split") in ("dev", "test")}
        held |= {x.text for x in stored if x.role != "train" and x.id not in held_back(desk)}
        for post in (x for x in stored if x.id in used or x.role == "train"):
            assert not any(are_copies(post.text, text) for text in held)


def held_back(desk):
    return {x.post_id for x in desk.project.problems() if x.kind == "held_back"}


def are_copies(text, other):
    words = [{*plain_words(each)} for each in (text, other)]
    return text_key(text) == text_key(other) or are_near_duplicates(*words)
