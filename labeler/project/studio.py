"""Working with Label Studio."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from labeler.project.base import ProjectBase

if TYPE_CHECKING:
    from labeler.loop.service import Ready
    from labeler.loop.turn import SyncReport


class StudioMethods(ProjectBase):
    """Label Studio."""

    def connect(
        self, url: str, *, project_id: int | None = None, labels: Mapping[str, str] | None = None
    ) -> str:
        """Create or adopt a project in your Label Studio, and read its tasks. Return its page.

        The token comes from `LABEL_STUDIO_API_KEY`. `labels` maps the project's labels to POS,
        NEU and NEG where their names do not say.
        """
        from labeler.loop.turn import pull_everything
        from labeler.sync import connect

        workspace = self._created()
        with workspace.only_loop():
            link = connect.connect_team(workspace, url, project_id, labels or {})
            with closing(connect.open_client(workspace, link)) as client:
                pull_everything(workspace, client, self._progress)
        return link.page

    def sync(self, *, accept_deletions: bool = False) -> SyncReport:
        """Pull labels, score the pool and publish the queue, once.

        Labels whose annotations were deleted in a mass stay in force, until `accept_deletions`.
        """
        from labeler.loop.turn import sync_once
        from labeler.sync import connect

        link = connect.connected_link(self._workspace)
        with closing(connect.open_client(self._workspace, link)) as client:
            return sync_once(
                self._workspace, client, self._scorer, self._progress, accept_deletions
            )

    def serve(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Run the ML backend and the loop for a connected project, until `stop` or Ctrl-C."""
        from labeler.sync.connect import connected_link

        connected_link(self._workspace)
        self.up(on_ready, stop)

    def up(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Like `serve`, starting a private Label Studio unless connected to the team's."""
        from labeler.loop.service import run

        run(self._created(), on_ready, stop or threading.Event(), self._progress)
