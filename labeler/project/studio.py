"""Working with Label Studio."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from labeler.project.base import ProjectBase

if TYPE_CHECKING:
    from labeler.loop.cycle import SyncReport
    from labeler.loop.running import Ready


class StudioMethods(ProjectBase):
    """Label Studio."""

    def connect(
        self, url: str, *, project_id: int | None = None, labels: Mapping[str, str] | None = None
    ) -> str:
        """Create or adopt a project in your Label Studio, and read its tasks. Return its page.

        The token comes from `LABEL_STUDIO_API_KEY`. `labels` maps the project's labels to POS,
        NEU and NEG where their names do not say.
        """
        from labeler.loop import connecting
        from labeler.loop.cycle import pull_everything

        workspace = self._created()
        with workspace.only_loop():
            link = connecting.connect_team(workspace, url, project_id, labels or {})
            with closing(connecting.open_client(workspace, link)) as client:
                pull_everything(workspace, client, self._progress)
        return link.page

    def sync(self, *, accept_deletions: bool = False) -> SyncReport:
        """Pull labels, score the pool and publish the queue, once.

        Labels whose annotations were deleted in a mass stay in force, until `accept_deletions`.
        """
        from labeler.loop import connecting
        from labeler.loop.cycle import sync_once

        link = connecting.connected_link(self._workspace)
        with closing(connecting.open_client(self._workspace, link)) as client:
            return sync_once(
                self._workspace, client, self._scorer, self._progress, accept_deletions
            )

    def serve(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Run the ML backend and the loop for a connected project, until `stop` or Ctrl-C."""
        from labeler.loop.connecting import connected_link

        connected_link(self._workspace)
        self.up(on_ready, stop)

    def up(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Like `serve`, starting a private Label Studio unless connected to the team's."""
        from labeler.loop.running import run

        run(self._created(), on_ready, stop or threading.Event(), self._progress)
