"""Held-out posts stay held out."""

import random
from collections import Counter

from support import record

from labeler.core.near_duplicates import among
from labeler.store import roles

TEXT = "the night train to [Vienna+] was quiet and clean"
PLAIN = record(TEXT)["text"]


def sentences(count, seed=0):
    draw = random.Random(seed)
    words = [f"w{n}" for n in range(2000)]
    return [" ".join(draw.sample(words, draw.randint(9, 20))) for _ in range(count)]


def test_a_near_duplicate_of_a_test_post_is_held_out_until_that_import_is_undone(desk):
    desk.add([record(f"{TEXT} too", id="copy"), record("[Oslo+]", id="other")], split="train")
    assert desk.add([{"text": PLAIN}], split="test").held_back == 1
    assert [row["split"] for row in desk.export()] == ["test", "train", "test"]
    status = desk.project.status()
    assert (status.new_labels, status.held_back, desk.problems()) == (1, 1, ["held_back"])
    assert desk.add(desk.export()).roles_kept == 0
    for number in (3, 2):
        desk.project.undo_import(number)
    assert [row["split"] for row in desk.export()] == ["train", "train"]


def test_labels_that_cannot_be_trained_on_are_counted_and_not_served_as_useful(desk):
    texts = sentences(50)
    dev = desk.add([{"text": x} for x in texts]).added_by_role["dev"]
    rows = [{"id": f"p{n}", "text": f"{x} again"} for n, x in enumerate(texts)]
    assert desk.add(rows, split="train").held_back == dev > 0
    held = {x.post_id for x in desk.project.problems()}
    picks = desk.project.next_posts(100)
    assert all(pick.blind for pick in picks if pick.post_id in held)
    assert {pick.post_id for pick in picks[-dev:]} == held


def test_one_text_in_the_train_and_test_files_is_two_rows_and_not_trained_on(desk):
    files = [[record(TEXT, split=role)] for role in ("train", "test")]
    assert [desk.add(*files).added for _ in range(2)] == [2, 0]
    assert [row["split"] for row in desk.export()] == ["test", "test"]
    assert desk.project.status().new_labels == 0


def test_near_duplicates_get_one_role_within_an_import_and_across_two(desk):
    texts = sentences(300)
    desk.add([{"text": x + end} for end in ("", " wow") for x in texts])
    desk.add([{"text": "so " + x} for x in texts])
    splits = [row["split"] for row in desk.export()]
    assert splits[:300] == splits[300:600] == splits[600:]
    assert (40 < Counter(splits[:300])["dev"] < 80, desk.project.status().held_back) == (True, 0)


def test_copies_of_one_template_never_swamp_the_dev_set(new_desk):
    for template in sentences(8, seed=1):
        desk = new_desk()
        report = desk.add([{"text": f"{template} n{n}"} for n in range(30)])
        assert report.added_by_role == {"train": 30}


def test_a_text_that_is_not_stored_is_judged_by_the_same_rule(desk):
    desk.add([{"text": PLAIN, "split": "dev"}, {"text": "Oslo", "split": "train"}])
    with desk.project._workspace.database.read() as connection:
        asked = [f"RT @a: {PLAIN}", f"{PLAIN} today", "Oslo"]
        assert roles.held_out(connection, asked) == [True, True, False]


def test_what_a_model_learnt_is_known_after_an_undo(desk):
    desk.add([record(TEXT)], split="train")
    desk.project.undo_import(1)
    desk.add([record("[Oslo+]")], split="train")
    with desk.project._workspace.database.read() as connection:
        assert roles.learnt_from(connection, [1], [f"{PLAIN} too", "Oslo"]) == [True, False]


def test_near_duplicates_are_found_and_others_are_not():
    texts = sentences(1000)
    assert all(among([f"{x} one two" for x in texts], texts))
    assert not any(among([f"{x} a b c d e f" for x in texts], texts))
    assert among(["the food was not good"], ["the food was good"]) == [False]
