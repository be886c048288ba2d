"""Deleting from Label Studio the tasks of posts that were removed, or whose import was undone.

The store marks them (`links.release_tasks`), so a deletion that cannot be made now is made by the
next pull.
"""

import logging
from contextlib import ExitStack, closing

from labeler.core.errors import LabelerError
from labeler.store import links
from labeler.studio import access, launcher
from labeler.studio.address import running_at
from labeler.sync.connect import Remote, look_up
from labeler.sync.places import TaskWriter
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)


def delete_removed_tasks(workspace: Workspace) -> int:
    """Try it now, starting the private Label Studio if need be. Return how many tasks are left."""
    with workspace.database.read() as connection:
        link = links.active_link(connection)
        marked = links.tasks_to_delete(connection, link) if link else {}
        quoting = links.tasks_to_unquote(connection, link) if link else []
    if link is None or not (marked or quoting):
        return 0
    try:
        with ExitStack() as stack:
            if link.private and running_at(workspace.studio_folder) is None:
                stack.enter_context(workspace.only_loop())
                logger.info("Starting Label Studio for a moment, to delete the tasks there.")
                studio = access.start_private(workspace)
                stack.callback(studio.stop)
                studio.wait_until_ready()
            client = stack.enter_context(closing(access.open_client(workspace, link)))
            with workspace.exclusive("sync"):
                delete_marked_tasks(workspace, look_up(workspace, client))
    except LabelerError as error:
        logger.warning("%s", error)
        return len(marked) + len(quoting)
    return 0


def delete_marked_tasks(workspace: Workspace, remote: Remote) -> None:
    """A task that has changed since it was marked is spared, and the next pull reads it afresh."""
    with workspace.database.read() as connection:
        marked = links.tasks_to_delete(connection, remote.link)
        quoting = {x.task_id: x for x in links.tasks_to_unquote(connection, remote.link)}
    if not (marked or quoting):
        return
    doomed, pictures_in_use = [], set()
    for task in remote.client.tasks(remote.link.project_id):
        answers = sum(not each.was_cancelled for each in task.annotations)
        if marked.get(task.id) in links.deletion_marks(remote.layout.text_of(task.data), answers):
            doomed.append(task.id)
        elif remote.link.private:
            pictures_in_use.add(remote.layout.image_of(task.data))
        if task.id in quoting:
            TaskWriter(workspace, remote).unquote(quoting.pop(task.id))
    remote.client.delete_tasks(remote.link.project_id, doomed)
    if remote.link.private:
        launcher.erase_leftovers(workspace.studio_folder, pictures_in_use)
    with workspace.database.write() as connection:
        links.forget_tasks(connection, remote.link, [*marked, *quoting])
