"""Labels are submitted while faults are injected, and then our store must equal Label Studio's.

By default each kind of fault comes once. FAULTS, LABELS and SEED make it a longer run.
"""

import os
import time
from collections import Counter
from itertools import pairwise

import pytest
from annotator import LOGIN
from faults import FAULTS
from rig import Rig
from support import pool, wait_for, write_jsonl

pytestmark = pytest.mark.integration

COUNT = int(os.environ.get("FAULTS", len(FAULTS)))
LABELS = int(os.environ.get("LABELS", 4 * COUNT))
SETTINGS = {
    "LABELER_LOOP__POLL_SECONDS": "1",
    "LABELER_LOOP__RETRAIN_EVERY": "200",
    "LABELER_TRAINING__MAX_STEPS": "20",
    "LABELER_TEACHERS__POOL_SIZE": "50",
    "LABELER_QUEUE__HEAD": "80",
    "LABELER_CONTEXT__ENABLED": "false",
}


def test_no_label_is_lost_or_doubled(trained, tmp_path, spare_studio, start, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(LABELS + 200)))
    seed = int(os.environ.get("SEED", 0))
    with Rig(trained, tmp_path, spare_studio, start, seed, **SETTINGS) as rig:
        rig.open()
        rig.annotate(rig.lead)
        plan = [*FAULTS, *rig.random.choices([*FAULTS], [*FAULTS.values()], k=COUNT - len(FAULTS))]
        rig.random.shuffle(plan)
        for done, fault in enumerate(plan, 1):
            rig.allowed = max(rig.allowed, LABELS * done // COUNT)
            print(done, len(rig.submitted), time.strftime("%T"), fault.__name__, flush=True)
            fault(rig)
            wait_for(lambda done=done: len(rig.submitted) >= LABELS * done // COUNT - 20, 180)
        wait_for(lambda: len(rig.submitted) >= rig.allowed, 180)
        rig.restart()
        rig.wait_until_up()

        tasks, history = rig.tasks_in_studio(), rig.history()
        theirs = {(x["id"], y["id"]): y["result"] for x in tasks for y in x["annotations"]}
        ours = {key: rows[-1] for key, rows in history.items() if rows[-1].status != "withdrawn"}
        assert {key: row.submitted for key, row in ours.items()} == theirs | rig.lost_with_task
        assert len(rig.submitted) >= LABELS
        assert rig.refused == []

        # Nothing is doubled: no revision, no post and no task.
        repeated = (
            x.submitted == y.submitted for rows in history.values() for x, y in pairwise(rows)
        )
        assert not any(repeated)
        status = trained.status()
        assert (status.posts, status.problems) == (rig.posts, [])
        assert max(Counter(task["data"]["text"] for task in tasks).values()) == 1

        in_force = {x.id: x.aspects for x in trained.posts(row.post_id for row in ours.values())}
        newest = {row.post_id: row.aspects for row in sorted(ours.values(), key=lambda x: x.id)}
        assert {x: [[*z.span, z.sentiment] for z in y] for x, y in in_force.items()} == newest
        trained.report(tmp_path / "report.html")
        trained.export(tmp_path / "out.csv", unlabelled=True)
        written = [rig.serve.log, tmp_path / "report.html", tmp_path / "out.csv"]
        text = "".join(x.read_text() for x in [*written, *trained.folder.glob("logs/*")])
        assert not any(x in text for x in (LOGIN.token, rig.workspace.secret("backend_password")))
        print(f"{COUNT} faults, {len(rig.submitted)} submitted, {len(ours)} labels compared")
