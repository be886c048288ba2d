"""The loop's questions to the LLM teacher, about the posts that annotators will reach next."""

from labeler.core.posts import Post, Role
from labeler.loop.jobs import BackgroundJob, run_as_job
from labeler.models.llm import LOCK, ask_llm, calls_left, due_for_asking, uses_llm
from labeler.store import links, models, posts, predictions
from labeler.workspace import Workspace

_POSTS_AHEAD = 40  # few, since the order changes and every call is paid for


def _due(workspace: Workspace) -> list[Post]:
    """None once a GMP serves, since it has learnt from the LLM and answers by itself."""
    settings = workspace.settings
    if not uses_llm(settings):
        return []
    with workspace.database.read() as connection:
        link = links.active_link(connection)
        ranking = link and links.published_ranking(connection, link)
        if not ranking or workspace.serving_version(connection) != models.TEACHERS:
            return []
        waiting = predictions.open_post_ids(connection, ranking.post_ids)
        found = posts.posts_by_id(connection, (x for x in ranking.post_ids if x in waiting))
        ahead = [post for post in found.values() if post.role is Role.TRAIN][:_POSTS_AHEAD]
        due = due_for_asking(connection, settings, ahead, again=True)
        return due[: calls_left(connection, settings)]


class LlmJob(BackgroundJob):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, LOCK, __name__)

    def start_if_due(self) -> None:
        if not self.busy and not self._is_resting and _due(self._workspace):
            # The settings that this loop started with, or the two would disagree on what is due.
            self._start({"LABELER_TEACHERS": self._workspace.settings.teachers.model_dump_json()})


def catch_up(workspace: Workspace) -> None:
    while due := _due(workspace):
        ask_llm(workspace, due, again=True)


if __name__ == "__main__":
    run_as_job(catch_up)
