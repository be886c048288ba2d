from support import write_jsonl

from labeler import Post
from labeler.contexts.related import related_posts
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.workspace import Workspace

ROWS = [
    {"id": "asked", "text": "Tonight Oslo was something else", "image": "a.jpg"},
    {"id": "retweet", "text": "RT @kari: Tonight Oslo was something else"},
    {"id": "picture", "text": "What a view from the opera roof", "image": "a.jpg"},
    {"id": "aspect", "text": "Trams in oslo stopped\nagain tonight"},
    {"id": "inside a word", "text": "Osloer Straße is in Berlin"},
    {"id": "dev", "text": "Oslo has the best coffee", "split": "dev"},
    {"id": "test", "text": "Leaving Oslo for good", "split": "test"},
    {"id": "copy of dev", "text": "RT @ola: Oslo has the best coffee"},
]


def quotes(project, tmp_path, chances):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", ({"split": "train"} | x for x in ROWS)))
    found = Prediction((PredictedAspect(8, 12, chances),))
    with Workspace(project.folder).database.read() as connection:
        return related_posts(connection, [(Post("asked", ROWS[0]["text"], "a.jpg"), found)], 0.3)


def test_a_hard_post_gets_quotes_but_never_from_held_out_posts_or_its_copies(project, tmp_path):
    assert quotes(project, tmp_path, {"POS": 0.5, "NEG": 0.5}) == {
        "asked": [
            ("picture", "What a view from the opera roof", None),
            ("aspect", "Trams in oslo stopped again tonight", "Oslo"),
        ]
    }


def test_an_easy_post_gets_none(project, tmp_path):
    assert quotes(project, tmp_path, {"POS": 0.9, "NEG": 0.1}) == {}
