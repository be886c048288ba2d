"""A project in Label Studio whose suggestions are written by hand, turned one step at a time."""

import json
from contextlib import closing

from annotator import LOGIN, Annotator
from support import post, write_jsonl

from labeler.core.predictions import PredictedAspect, Prediction
from labeler.store.models import TEACHERS
from labeler.store.predictions import save_predictions
from labeler.studio.client import StudioClient
from labeler.sync.connect import look_up
from labeler.sync.publish import Match, publish
from labeler.sync.pull import pull
from labeler.workspace import Workspace


class Desk:
    """`marked` are texts such as `Loved [Paris+]`, or posts. They come in order, as p0, p1…"""

    def __init__(self, project, url, monkeypatch, task, marked, *, adopt=None, **fields):
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
        monkeypatch.setenv("LABELER_TASK", task)
        monkeypatch.setenv("LABELER_QUEUE__ORDER", fields.pop("order", "delta"))
        self.project, self.url = project, url
        self.suggested = {
            f"p{number}": post(each) if isinstance(each, str) else each
            for number, each in enumerate(marked)
        }
        self.rows = [
            {"id": name, "text": each.text, "split": "train", **fields}
            | ({"aspects": [x._asdict() for x in each.given_spans]} if task == "masc" else {})
            for name, each in self.suggested.items()
        ]
        self.file = write_jsonl(project.folder.parent / "posts.jsonl", self.rows)
        project.import_files(self.file)
        self.address = project.connect(url, project_id=adopt)
        self.workspace = Workspace(project.folder)  # now that the first posts have set the language
        self.task = self.workspace.settings.labelling
        self.id = int(self.address.split("/")[-2])
        self.suggest(self.suggested)
        self.turn()

    def suggest(self, by_id):
        def prediction(name, marked):
            top = 0.4 + int(name[1:]) / (2 * len(self.rows))  # the surer, the later
            aspects, rest = marked.aspects, (1 - top) / max(1, len(self.task.labels) - 1)
            if self.task.labels_whole_post and aspects:
                aspects = marked.with_sentiment(aspects[0].sentiment).aspects
            return Prediction(
                tuple(
                    PredictedAspect(
                        *x.span,
                        {y: top if y == x.sentiment else rest for y in self.task.labels},
                        1 if self.task.labels else 0.5 + top / 2,
                        categories={x.category: 1} if x.category else {},
                    )
                    for x in aspects
                )
            )

        with self.workspace.database.write() as connection:
            save_predictions(connection, TEACHERS, {x: prediction(x, y) for x, y in by_id.items()})

    def turn(self):
        """What a turn of the loop does with Label Studio."""
        with closing(StudioClient(self.url, LOGIN.token)) as client:
            remote = look_up(self.workspace, client)
            pull(self.workspace, remote, everything=False)
            return publish(self.workspace, remote, TEACHERS, match=Match.CLOSE)

    def follow_scheme(self):
        """As a restart does, once the scheme has changed."""
        self.workspace.reopen()
        self.task = self.workspace.settings.labelling
        self.turn()

    def exported(self, number):
        """A post's aspects in the export after a turn, as (words, label, category)."""
        self.turn()
        self.project.export(path := self.file.with_name("export.jsonl"), unlabelled=True)
        [row] = (x for x in map(json.loads, path.open()) if x["id"] == f"p{number}")
        found = row.get("aspects")
        return found and [(x.get("text"), x.get("sentiment"), x.get("category")) for x in found]

    def annotator(self, page):
        annotator = Annotator(page, self.address, LOGIN.email, LOGIN.password)
        annotator.post.wait_for()
        annotator.opens(annotator.post.text_content())
        return annotator

    def text(self, number):
        return self.rows[number]["text"]

    def label(self, number):
        """What is stored for a post after a turn, as (words, sentiment) pairs."""
        self.turn()
        [found] = self.project.posts([f"p{number}"])
        return found.aspects and [(found.text[x.start : x.end], x.sentiment) for x in found.aspects]
