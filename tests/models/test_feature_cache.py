"""The cache of readings, pictures' features and captions."""

from types import SimpleNamespace

import numpy as np
from PIL import Image

from labeler.core.posts import Post
from labeler.core.progress import silent
from labeler.models import features
from labeler.models.features import FeatureSource
from labeler.pictures.decode import picture_digest
from labeler.settings import Settings
from labeler.store import features as stored
from labeler.store import tables
from labeler.workspace import Workspace


def test_the_readings_used_longest_ago_make_room_and_those_in_use_stay(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path, Settings(teachers={"cache_megabytes": 1}))
    source = FeatureSource(workspace)

    def read(day, keys, **options):
        """Four readings fill the cache. Return those that it then holds."""
        monkeypatch.setattr(features, "time", SimpleNamespace(time=lambda: day * 86_400))
        rows = dict.fromkeys(keys, np.zeros(62_500, np.float32))
        found = source.cached(
            "m", keys, lambda x: {y: rows[y] for y in x}, 2, "", silent, **options
        )
        assert found.keys() == rows.keys()
        with workspace.database.read() as connection:
            return "".join(sorted(stored.cached(connection, tables.features, "m", "Pabcdefghij")))

    read(1, "P", prunable=False)
    for day, key in enumerate("abcda", 2):
        assert key in read(day, key)
    assert read(8, "e") == "Pacde"
    assert read(9, "cfghi") == "Pcfghi"
    assert read(9.1, "j") == "Pcfghij"
    assert len(read(10, "a")) == len("P") + 4


def test_an_earlier_captioners_captions_serve_when_none_is_set(tmp_path):
    Image.new("RGB", (8, 8)).save(path := str(tmp_path / "a.png"))
    workspace = Workspace(tmp_path, Settings(model={"captioner": ""}))
    with workspace.database.write() as connection:
        stored.cache(connection, tables.captions, "old", {picture_digest(path): "Night"})
    [item] = FeatureSource(workspace).inputs([Post("", "Look", picture_path=path)], None)
    assert item.post.caption == "Night"
