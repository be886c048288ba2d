"""Getting the pictures that posts have by link or by Label Studio upload, when they are needed."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Protocol

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, digest
from labeler.core.progress import Progress, silent
from labeler.pictures.decode import is_remote, keep_picture, open_picture
from labeler.store import links, posts, predictions
from labeler.store.links import Link
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_AT_ONCE = 16


class Uploads(Protocol):
    def uploaded_file(self, path: str) -> bytes: ...

    def close(self) -> None: ...


class PictureFetcher:
    """An address that failed is not tried again by the same fetcher."""

    def __init__(self, workspace: Workspace, open_studio: Callable[[Link], Uploads]) -> None:
        self._open_studio = open_studio
        self._workspace = workspace
        self._failed: set[str] = set()

    def for_stored(self, items: Sequence[Post], progress: Progress = silent) -> list[Post]:
        """The posts with their pictures on this machine, which the store now records too."""
        found = self.for_any(items, self._workspace.pictures_folder, progress)
        if changed := [new for old, new in zip(items, found, strict=True) if new is not old]:
            with self._workspace.database.write() as connection:
                posts.save_picture_paths(connection, changed)
                predictions.forget_predictions(connection, (post.id for post in changed))
        return found

    def for_any(self, items: Sequence[Post], folder: Path, progress: Progress) -> list[Post]:
        lacking = (x.image for x in items if x.image and not x.picture_path and is_remote(x.image))
        wanted = [x for x in dict.fromkeys(lacking) if x not in self._failed]
        paths = self._fetch(wanted, folder, progress) if wanted else {}
        return [
            replace(post, picture_path=paths[post.image])
            if post.image in paths and not post.picture_path
            else post
            for post in items
        ]

    def _fetch(self, wanted: list[str], folder: Path, progress: Progress) -> dict[str | None, str]:
        from labeler.pictures.download import DownloadError

        with self._workspace.database.read() as connection:
            link = links.active_link(connection)
        paths: dict[str | None, str] = {}
        problems = []
        with ExitStack() as stack:
            download = self._downloader(stack, link, wanted)

            def fetch(address: str) -> str | Exception:
                # An upload's path means something only in its own Label Studio.
                name = f"link-{digest(link and _upload_path(link, address) and link.id, address)}"
                if (folder / name).exists():
                    return str(folder / name)
                try:
                    path = keep_picture(folder, name, download(address))
                except (DownloadError, LabelerError) as error:
                    return error
                if open_picture(path, 64) is None:
                    Path(path).unlink()
                    return DownloadError("it is not a picture")
                return path

            results = stack.enter_context(ThreadPool(_AT_ONCE)).imap(fetch, wanted)
            for done, (address, result) in enumerate(zip(wanted, results, strict=True), 1):
                progress("Fetching pictures", done, len(wanted))
                if isinstance(result, str):
                    paths[address] = result
                else:
                    self._failed.add(address)
                    # Its query may hold a signature.
                    problems.append(f"{address.partition('?')[0]}: {str(result).rstrip('.')}")
        if problems:
            logger.warning(
                "Going on without %d linked pictures, such as %s.", len(problems), problems[0]
            )
        return paths

    def _downloader(
        self, stack: ExitStack, link: Link | None, wanted: list[str]
    ) -> Callable[[str], bytes]:
        from labeler.pictures import download as downloading

        trusted = [host.lower() for host in self._workspace.settings.pictures.trusted_hosts]
        public = partial(downloading.download, stack.enter_context(downloading.new_client()))
        studio = None
        if link and any(_upload_path(link, address) for address in wanted):
            studio = stack.enter_context(closing(self._open_studio(link)))

        def download(address: str) -> bytes:
            if link and studio and (path := _upload_path(link, address)):
                return studio.uploaded_file(path)
            if address.startswith("/"):
                raise downloading.DownloadError("it is in a Label Studio that is not connected")
            return public(address, trusted)

        return download


def _upload_path(link: Link, address: str) -> str | None:
    path = address.removeprefix(link.url)
    return path if path.startswith(("/data/upload/", "/data/local-files/")) else None
