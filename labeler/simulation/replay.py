"""One simulated labelling: the live loop's steps, in a project of its own, without Label Studio."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from labeler.core.errors import LabelerError
from labeler.core.metrics import score_posts
from labeler.core.picks import Order
from labeler.core.posts import Aspect, Post, Role
from labeler.core.progress import Progress
from labeler.models.pool_scores import score_pool, stored_or_new
from labeler.models.retrain import retrain
from labeler.models.scoring import Scorer
from labeler.models.versions import due_recipe, is_retrain_due, serving_version
from labeler.queue.few_shot import current_set, draw_set
from labeler.queue.head import next_posts
from labeler.queue.quota_names import filled_by
from labeler.queue.quotas import Quotas, fill_quotas
from labeler.simulation.effort import Run, checks_to_halve, edits_between
from labeler.store import labels, posts
from labeler.store.database import chunks
from labeler.store.merge import merge_posts
from labeler.store.revisions import aspects_as_json
from labeler.sync.publish import LABELS_PER_RANKING
from labeler.workspace import Workspace, replacing


@dataclass(frozen=True, slots=True)
class Script:
    """What every run of a simulation shares."""

    posts: Sequence[Post]
    """Train and dev posts, with the labels that the annotator will give."""
    test: Sequence[Post]
    quotas: Quotas
    unfillable: Collection[str]
    """The run does not wait for these quotas. The queue is not told."""
    budget: int
    fast: bool
    """No GMP is trained, so the teachers serve throughout."""


class Replay:
    """Only `_annotate` gives a label to the store, and the policy reads nothing else.

    Like the loop, it goes by stored state, so a run that was interrupted continues.
    """

    def __init__(self, workspace: Workspace, script: Script, progress: Progress) -> None:
        self._workspace = workspace
        self._script = script
        self._progress = progress
        self._scorer = Scorer(workspace)
        self._hidden = {post.id: post for post in script.posts}
        self._curve_file = workspace.folder / "curve.json"
        saved = json.loads(self._curve_file.read_bytes()) if self._curve_file.exists() else []
        self._curve: dict[int, float] = dict(saved)

    def run(self) -> Run:
        self._set_up()
        every, budget = self._workspace.settings.loop.retrain_every, self._script.budget
        while True:
            spent = len(self._train_ids())
            if spent <= budget and (spent % every == 0 or spent == budget):
                self._learn_and_measure(spent)
            if spent >= budget and not self._is_short():
                break
            until = min(every - spent % every, budget - spent if spent < budget else every)
            if not self._annotate(until):
                if spent < budget:
                    self._learn_and_measure(spent)
                break
        return self._result()

    def _set_up(self) -> None:
        script, task = self._script, self._workspace.settings.labelling
        with self._workspace.database.write() as connection:
            # Test posts too, so that their retweets are kept out of training.
            for chunk in chunks([*script.test, *script.posts]):
                merge_posts(connection, [task.without_label(post) for post in chunk])
            is_aimed = current_set(connection) is not None
        if script.quotas and not is_aimed:
            draw_set(self._workspace, script.quotas, seed=0, with_dev=False)

    def _train_ids(self) -> list[str]:
        with self._workspace.database.read() as connection:
            return [each.post_id for each in posts.labelled_posts(connection, Role.TRAIN)]

    def _is_short(self) -> bool:
        with self._workspace.database.read() as connection:
            few_shot = current_set(connection)
        return bool(few_shot and few_shot.train.short.keys() - self._script.unfillable)

    def _learn_and_measure(self, spent: int) -> None:
        if spent in self._curve:
            return
        workspace = self._workspace
        is_due = not self._script.fast and is_retrain_due(workspace)
        if is_due and any(self._hidden[each].aspects for each in self._train_ids()):
            recipe = due_recipe(workspace)
            retrain(workspace, recipe=recipe, use_all=True, by_loop=True, progress=self._progress)
        if (version := serving_version(self._workspace)) is not None:
            found = self._scorer.predict(version, test := self._script.test, self._progress)
            self._curve[spent] = score_posts(test, found, workspace.settings.labelling).headline
            with replacing(self._curve_file) as file:
                json.dump([*self._curve.items()], file)

    def _annotate(self, most_train_labels: int) -> bool:
        """Answer one ranking's worth of posts. Say whether there was a train post left."""
        settings, version = self._workspace.settings.queue, serving_version(self._workspace)
        if version is not None and settings.order is not Order.RANDOM:
            score_pool(self._workspace, self._scorer, version, self._progress, beyond_head=True)
        with self._workspace.database.read() as connection:
            picks = next_posts(connection, settings, version, LABELS_PER_RANKING)
            served = posts.posts_by_id(connection, (pick.post_id for pick in picks))
        train = [post for post in served.values() if post.role is Role.TRAIN][:most_train_labels]
        if not train:
            return False
        shown: dict[str, tuple[Aspect, ...]] = {}
        if version is not None:
            found = stored_or_new(self._workspace, self._scorer, version, train)
            shown = {post.id: each.likeliest for post, each in zip(train, found, strict=True)}
        revisions = [
            labels.Revision(
                post.id,
                "simulation",
                labels.Status.LABEL,
                self._hidden[post.id].aspects or (),
                shown=[*aspects_as_json(shown.get(post.id, ()))],
            )
            for post in served.values()
            if post in train or post.role is Role.DEV
        ]
        with self._workspace.database.write() as connection:
            labels.add_revisions(connection, revisions)
        return True

    def _result(self) -> Run:
        if not (train_ids := self._train_ids()):
            raise LabelerError("No train post is left once the test posts are set aside.")
        with self._workspace.database.read() as connection:
            given = labels.revisions_of_posts(connection, train_ids[: self._script.budget])
            dev_labels = posts.count_labelled(connection, Role.DEV)
        return Run(
            labels_to_quota=self._labels_to_quota(train_ids),
            dev_labels=dev_labels,
            curve=sorted(self._curve.items()),
            edits=fmean(edits_between(labels.aspects_from_json(x.shown), x.aspects) for x in given),
            edits_unaided=fmean(edits_between((), each.aspects) for each in given),
            checks_to_halve=self._checks_to_halve(),
        )

    def _labels_to_quota(self, train_ids: Sequence[str]) -> int | None:
        script, hidden = self._script, self._hidden
        quotas = {x: n for x, n in script.quotas.items() if x not in script.unfillable}
        filling = {post_id: filled_by(hidden[post_id].aspects or ()) for post_id in train_ids}
        places = fill_quotas(filling, quotas, lambda ids: (hidden[x].text for x in ids))
        return max((train_ids.index(x[-1]) + 1 for x in places.values() if x), default=None)

    def _checks_to_halve(self) -> int | None:
        if (version := serving_version(self._workspace)) is None:
            return None
        settings, test = self._workspace.settings, self._script.test
        found = [*self._scorer.predict(version, test, self._progress)]
        return checks_to_halve(test, found, settings.queue.order, settings.labelling)
