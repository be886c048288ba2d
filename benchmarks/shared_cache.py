"""One cache of the teachers' readings for every benchmark, so that no question is read twice.

It is `results/cache.db`, or the file that BENCHMARK_CACHE names. A timed run must not use it.
"""

import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from corpora import RESULTS
from sqlalchemy import URL

from labeler.models.features import FeatureSource
from labeler.store import features
from labeler.store.database import Database


@contextmanager
def shared_cache():
    """Within it, every project of this process keeps its readings there, even from `predict`."""
    path = Path(os.environ.get("BENCHMARK_CACHE") or RESULTS / "cache.db")
    path.parent.mkdir(exist_ok=True)
    database, start = Database(URL.create("sqlite", database=str(path))), FeatureSource.__init__

    def start_sharing(source, workspace, **_):
        workspace.cache = database
        start(source, workspace)

    with patch.object(FeatureSource, "__init__", start_sharing), patch.object(features, "prune"):
        yield
    database.close()
