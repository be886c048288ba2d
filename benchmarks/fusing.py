"""What contexts do to macro-F1, for `sentence.py` and `few_shot.py`."""

import time
from dataclasses import asdict, replace

from labeler.contexts.pipeline import ContextPipeline
from labeler.contexts.templates import template_in_use
from labeler.core.fusion import Fusion
from labeler.core.metrics import score_posts
from labeler.models.versions import required_version
from labeler.store import contexts
from labeler.workspace import Workspace

PAPER = Fusion(alpha=0.3, beta=0.45)


def fusion_scores(project, test, dev):
    """Tune on `dev` as `labeler context` does, and score `test`. Their posts must be stored.

    The pool gets no contexts, since they take long and change no score.
    """
    workspace = Workspace(project.folder)
    wisdom, settings = ContextPipeline(workspace), workspace.settings
    version = required_version(workspace)
    with workspace.database.read() as connection:
        template = template_in_use(workspace, connection)
    raw, dev_raw = (list(wisdom.scorer.predict(version, posts)) for posts in (test, dev))
    pairs = zip(test + dev, raw + dev_raw, strict=True)
    hard = [post.id for post, found in pairs if found.is_hard(settings.context.alpha)]
    started = time.perf_counter()
    generated = wisdom.generate(template, hard, None)
    seconds = time.perf_counter() - started
    with workspace.database.read() as connection:
        known = contexts.contexts_in_use(connection, template.source, (x.id for x in test + dev))
    record = wisdom.fuser.tuned(version, template.source, dev, dev_raw, known)
    tuning = record.tuning

    def scored(fusion, context_gain=tuning.context_gain):
        forced = replace(record, tuning=replace(tuning, fusion=fusion, context_gain=context_gain))
        found = wisdom.fuser.fuse(version, forced, test, raw, [known.get(x.id) for x in test])
        scores = score_posts(test, found, settings.labelling)
        return {"macro_f1": scores.macro_f1, "accuracy": scores.accuracy}

    tried = {"raw": Fusion(), "tuned": tuning.fusion, "forced": tuning.best}
    return {name: scored(fusion) for name, fusion in tried.items()} | {
        "with_contexts": scored(PAPER, context_gain=1),
        "teachers_alone": scored(PAPER, context_gain=0),
        "tuning": asdict(tuning),
        "hard_share": round(len(hard) / len(test + dev), 3),
        "seconds_per_context": round(seconds / generated, 2) if generated else None,
    }
