"""JSON Lines: one post per line."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from labeler.core.posts import Post
from labeler.formats import social, twitter
from labeler.formats.output import Output, post_record
from labeler.formats.rows import Row, Skipped, bad_row
from labeler.formats.source import Source


def read(source: Source, _: object) -> Iterator[Row | Skipped]:
    for number, line in enumerate(source.lines(), 1):
        if not line.isspace():
            try:
                # Files that were joined with `cat` have a byte-order mark in their middle.
                item = json.loads(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                yield bad_row(f"row {number}", error, line)
            else:
                yield from rows_of(f"row {number}", item, source)


def rows_of(place: str, item: Any, source: Source) -> list[Row | Skipped]:
    """One JSON value is usually one post. A page of an API's replies has many."""
    try:
        if isinstance(item, list) and item and all(isinstance(x, dict) for x in item):
            records = [social.plain_post(x, source.dropped) for x in item]
        elif not isinstance(item, dict):
            return [Row(place, item)]
        elif "text" not in item and social.is_page(item):
            records = social.posts_of_page(item, source.dropped)
        elif "text" not in item and isinstance(item.get("words"), list):
            return [Row(place, twitter.record_of(item))]
        else:
            return [Row(place, social.plain_post(item, source.dropped))]
    except ValueError as error:
        return [bad_row(place, error, item)]
    except AttributeError, KeyError, TypeError:
        return [bad_row(place, ValueError("it is not a post as X or Mastodon gives them"), item)]
    return [Row(f"{place}, post {number}", x) for number, x in enumerate(records, 1)]


def write(posts: Iterable[Post], output: Output, file: TextIO) -> None:
    write_records((post_record(post, output.task) for post in posts), file)


def write_records(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
