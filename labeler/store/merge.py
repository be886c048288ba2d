"""Adding posts, so that every row is kept, none is stored twice, and no given role changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from sqlalchemy import Connection, select

from labeler.core.matching import attached, paired
from labeler.core.posts import Post, Role, content_key, default_role, row_id
from labeler.store import roles
from labeler.store.database import chunks, upsert
from labeler.store.in_force import settle_posts
from labeler.store.merge_batch import Batch, Group, attachments
from labeler.store.posts import posts_by_id
from labeler.store.tables import import_matches, posts, studio_tasks


class IdTakenError(Exception):
    """The post at `index` has the id of another post."""

    def __init__(self, index: int) -> None:
        self.index = index


class Row(Protocol):
    post: Post
    is_task: bool
    """A Label Studio task is always a post of its own, with its own label."""


@dataclass(slots=True)
class Match[R: Row]:
    row: R
    id: str
    """Its own or, if it has none, the one that its content gives."""
    repeat: int
    posts: list[Post]
    """What it stands for in the store. Empty if its id belongs to another text."""
    is_new: bool = False


class Merger:
    """For one import or pull, inside its transaction. Call `finish` after the last `merge`.

    With `link_id`, a row without an id never takes the post of another task of that project.
    """

    def __init__(
        self, connection: Connection, import_id: int | None = None, link_id: int | None = None
    ) -> None:
        self._connection = connection
        self._import_id = import_id
        self._link_id = link_id
        self._new_texts: dict[str, bool] = {}
        """Key to whether no row gave it a role."""
        self._holds_out_more = False
        self._recorded: set[str] = set()
        self._claimed: set[str] = set()
        self._asked_roles: dict[str, Role] = {}
        """Of new posts. A text in the train file and the test file of one import is two rows."""
        self.new_ids: set[str] = set()
        self.unsettled: dict[str, None] = {}
        """The content keys of the posts whose labels `finish` has to work out."""
        self.other_roles = 0
        """Rows that asked for another role than the one their post has."""

    def merge[R: Row](self, rows: Iterable[R]) -> Iterator[list[Match[R]]]:
        """Store one file's rows, and yield what became of them, a batch at a time.

        A row without an id finds the post that the same row made before. Failing that, it waits
        until the file's other rows have found theirs, and then looks among the rest by its text.
        """
        repeats: Counter[str] = Counter()
        texts_of_file: set[str] = set()
        waiting: dict[str, list[Match[R]]] = defaultdict(list)
        self._claimed = set()
        for chunk in chunks(rows):
            matches = [_unmatched(row, repeats) for row in chunk]
            batch = Batch(self._connection, [x.post for x in chunk])
            batch.load(posts.c.id.in_([each.id for each in matches]))
            tied = self._tied(batch.posts)
            done = []
            for match, key in zip(matches, batch.keys, strict=True):
                post, known = match.row.post, batch.posts.get(match.id)
                if key not in batch.groups:
                    texts_of_file.add(key)
                if known is None and (post.id or key in texts_of_file):
                    self._create(batch, match)
                elif known and (post.id or (known.id not in tied and self._made(post, known))):
                    self._attach(batch, match, [known] if known.text == post.text else [])
                else:
                    waiting[key].append(match)
                    continue
                self._claimed.add(match.id)
                done.append(match)
            self._write(batch)
            yield done
        for keys in chunks(waiting):
            yield self._merge_by_text([each for key in keys for each in waiting[key]], keys)

    def finish(self) -> Counter[str]:
        """Apply the rule on near-duplicates and settle the labels. Returns as `settle_posts`."""
        roles.place_new_texts(self._connection, self._new_texts, self._import_id)
        if self._new_texts or self._holds_out_more:
            roles.hold_out_near_duplicates(self._connection)
        return settle_posts(self._connection, self.unsettled, self._import_id)

    def _merge_by_text[R: Row](self, matches: list[Match[R]], keys: list[str]) -> list[Match[R]]:
        batch = Batch(self._connection, [each.row.post for each in matches])
        batch.load(posts.c.text_key.in_(keys))
        tied = self._tied(batch.posts)
        ids_of_text, asking = defaultdict(list), defaultdict(list)
        for post in batch.posts.values():
            if post.id not in tied:
                ids_of_text[post.text].append(post.id)
        for match in matches:
            asking[match.row.post.text, match.row.post.role].append(match)
        next_repeat: Counter[str] = Counter()
        for (text, role), group in asking.items():
            free = [batch.posts[x] for x in ids_of_text[text] if x not in self._claimed]
            fitting = [x for x in free if self._asked_roles.get(x.id, role) is role or not role]
            found = self._partners(group, [x for x in free if x.role is role] or fitting)
            for index, match in enumerate(group):
                if index in found:
                    self._attach(batch, match, [batch.posts[x.id] for x in found[index]])
                else:
                    _find_free_id(match, batch.posts, next_repeat)
                    self._create(batch, match)
                self._claimed.update(each.id for each in match.posts)
        self._write(batch)
        return matches

    def _made(self, row: Post, known: Post) -> bool:
        """Whether this row made the post with its id. Up to 0.3.0, ids left the columns out."""
        is_new = known.id in self.new_ids
        role = self._asked_roles.get(known.id, row.role) if is_new else known.role
        return (
            row.text == known.text
            and row.role in (None, role)
            and bool(row.extra or not known.extra)
        )

    def _partners[R: Row](
        self, matches: Sequence[Match[R]], free: Sequence[Post]
    ) -> dict[int, list[Post]]:
        """Only bare rows join posts of the same import, or the order of its files would matter."""
        bare = {index: x.row.post for index, x in enumerate(matches) if is_bare(x.row)}
        whole = {index: x.row.post for index, x in enumerate(matches) if index not in bare}
        pairs = paired(whole, [post for post in free if post.id not in self.new_ids])
        taken = {post.id for post in pairs.values()}
        rest = [post for post in free if post.id not in taken]
        return {index: [post] for index, post in pairs.items()} | attached(bare, rest)

    def _tied(self, post_ids: Iterable[str]) -> set[str]:
        if self._link_id is None:
            return set()
        query = select(studio_tasks.c.post_id).filter_by(link_id=self._link_id)
        found = (query.where(studio_tasks.c.post_id.in_(x)) for x in chunks(post_ids))
        return {post_id for each in found for post_id in self._connection.scalars(each)}

    def _create[R: Row](self, batch: Batch, match: Match[R]) -> None:
        given = match.row.post
        key = batch.key_of[given.text]
        if key in batch.groups:  # it may have twins whose label it takes
            self.unsettled[content_key(given.text, given.image)] = None
        else:
            batch.groups[key] = Group(given.role or default_role(key), None, False)
            batch.new_groups[key] = given.text
            self._new_texts[key] = True
        role = given.role or Role(batch.groups[key].role)
        self._note_role(batch, key, role, is_asked=given.role is not None)
        post = Post(
            *(match.id, given.text, given.image, given.picture_path, given.caption),
            *(role, None, given.spans, given.extra),
        )
        batch.posts[post.id] = post
        batch.new[post.id] = not given.id and not match.row.is_task
        self.new_ids.add(post.id)
        if given.role and not given.id:
            self._asked_roles[post.id] = given.role
        match.posts, match.is_new = [post], True

    def _attach[R: Row](self, batch: Batch, match: Match[R], known: list[Post]) -> None:
        given = match.row.post
        key = batch.key_of[given.text]
        for old in known:
            post = batch.posts[old.id] = _with_attachments(old, given)
            match.posts.append(post)
            if post != old and old.id not in batch.new:
                batch.changed.setdefault(old.id, old)
            batch.matched.add(old.id)
            if old.id in self.new_ids:  # it must end the same, whichever of its rows came first
                batch.of_tasks += [old.id] * match.row.is_task
                if given.role and not given.id:
                    self._asked_roles.setdefault(old.id, given.role)
            if given.role:
                held_as = batch.groups[key].held_as
                used_as = held_as if held_as and old.role is Role.TRAIN else old.role
                self.other_roles += given.role not in (old.role, used_as)
                if given.role != used_as:  # labeler's own export says dev for such a train post
                    self._note_role(batch, key, given.role, is_asked=True)

    def _note_role(self, batch: Batch, key: str, role: Role, *, is_asked: bool) -> None:
        if is_asked and key in self._new_texts:
            self._new_texts[key] = False
        if role is not Role.TRAIN and not (group := batch.groups[key]).is_given:
            batch.groups[key] = Group(group.role, role, True)
            batch.held.add(key)
            self._holds_out_more = True

    def _write(self, batch: Batch) -> None:
        batch.write(self._import_id)
        for old in batch.changed.values():
            for post in (old, batch.posts[old.id]):
                self.unsettled[content_key(post.text, post.image)] = None
        if self._import_id is not None:
            self._record(batch)

    def _record(self, batch: Batch) -> None:
        """For `imports undo`: the older posts that the import met, as they were before it."""
        rows = []
        for post_id in batch.matched - self.new_ids - self._recorded:
            old = batch.changed.get(post_id)
            before = old and attachments(self._connection, old)
            rows.append({"import_id": self._import_id, "post_id": post_id, "before": before})
        upsert(self._connection, import_matches, rows)
        self._recorded.update(batch.changed)


def _unmatched[R: Row](row: R, repeats: Counter[str]) -> Match[R]:
    if row.post.id:
        return Match(row, row.post.id, 0, [])
    first = row_id(row.post, 0)
    # Rows that differ only in their given spans are one post, whose spans add up.
    kind = f"{first}{row.post.spans}" if row.post.spans and not row.is_task else first
    repeat = repeats[kind]
    repeats[kind] += 1
    return Match(row, row_id(row.post, repeat) if repeat else first, repeat, [])


def is_bare(row: Row) -> bool:
    """With no id and no other columns, it may only be bringing a label or picture for its text."""
    return not (row.post.id or row.post.extra or row.is_task)


def _find_free_id[R: Row](
    match: Match[R], known: dict[str, Post], next_repeat: Counter[str]
) -> None:
    first = row_id(match.row.post, 0)
    while match.id in known:
        match.id = row_id(match.row.post, next_repeat[first])
        next_repeat[first] += 1


def _with_attachments(known: Post, given: Post) -> Post:
    """Only a row with an id can change a picture or a column. Others add what is lacking."""
    if given.image and known.image and given.image != known.image:
        if not given.id:
            return known
        known = replace(known, picture_path=None, caption=None)  # they were another picture's
    kept = (
        x for x in known.spans if all(x.end <= y.start or y.end <= x.start for y in given.spans)
    )
    columns = {**(known.extra or {}), **(given.extra or {})}
    return Post(
        known.id,
        known.text,
        image=given.image or known.image,
        picture_path=given.picture_path or known.picture_path,
        caption=given.caption or known.caption,
        role=known.role,
        spans=tuple(sorted([*kept, *given.spans])),
        extra=(columns if given.id else columns | dict(known.extra or {})) or None,
    )


@dataclass(slots=True)
class _Given:
    post: Post
    is_task: bool
    index: int


def merge_posts(
    connection: Connection, incoming: Sequence[Post], *, link_id: int | None = None
) -> list[tuple[Post, bool]]:
    """Store the posts that are new. Return, for each, the stored post and whether it was new.

    Give `link_id` for the tasks of a Label Studio project. After IdTakenError nothing is stored.
    """
    if not incoming:
        return []
    merger = Merger(connection, link_id=link_id)
    rows = [_Given(post, link_id is not None, index) for index, post in enumerate(incoming)]
    with connection.begin_nested():
        matches = [each for batch in merger.merge(rows) for each in batch]
        matches.sort(key=lambda each: each.row.index)
        if taken := [each.row.index for each in matches if not each.posts]:
            raise IdTakenError(taken[0])
        merger.finish()
    stored = posts_by_id(connection, (each.posts[0].id for each in matches))
    return [(stored[each.posts[0].id], each.is_new) for each in matches]
