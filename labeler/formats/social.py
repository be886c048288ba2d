"""Posts as the APIs of X and Mastodon give them: escaped, or cut short, with the picture apart."""

from collections import Counter
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any

from labeler.core.claims import Dropped

Cells = dict[str, Any]

# They repeat the text or the pictures, so they are not carried.
_V1_PARTS = {"id", "id_str", "text", "full_text", "truncated", "display_text_range"}
_V1_PARTS |= {"extended_tweet", "entities", "extended_entities"}
_V2_PARTS = {"text", "note_tweet", "attachments", "entities"}
_MASTODON_PARTS = {"content", "text", "media_attachments", "reblog"}


def is_page(record: Cells) -> bool:
    """Whether it is a reply of X's API v2. A Label Studio task has `data` and `meta` too."""
    data, meta = record.get("data"), record.get("meta")
    if isinstance(meta, dict) and "result_count" in meta:
        return True
    first = data[0] if isinstance(data, list) and data else data
    if not isinstance(first, dict) or not record.keys().isdisjoint(("id", "annotations")):
        return False
    is_marked = "includes" in record or "matching_rules" in record
    return "text" in first and (is_marked or "edit_history_tweet_ids" in first)


def posts_of_page(page: Cells, dropped: Counter[Dropped]) -> list[Cells]:
    data, includes = page.get("data") or [], page.get("includes") or {}
    included = {each["id"]: each for each in includes.get("tweets", ())}
    included |= {each["media_key"]: each for each in includes.get("media", ())}
    return [_v2(x, included, dropped) for x in (data if isinstance(data, list) else [data])]


def plain_post(record: Cells, dropped: Counter[Dropped]) -> Cells:
    """A record of any other kind is returned as it is."""
    if "id_str" in record and ("text" in record or "full_text" in record):
        return _v1(record, dropped)
    if "edit_history_tweet_ids" in record and "text" in record:
        return _v2(record, {}, dropped)
    if "media_attachments" in record and "content" in record:
        return _mastodon(record, dropped)
    if isinstance(tweet := record.get("tweet"), dict) and "id_str" in tweet:  # from an archive
        return _v1(tweet, dropped)
    return record


def _v1(tweet: Cells, dropped: Counter[Dropped]) -> Cells:
    original = tweet.get("retweeted_status") or tweet
    whole = original | (original.get("extended_tweet") or {})
    text = whole.get("full_text") or whole.get("text")
    if original is not tweet:
        text = _retweet(tweet.get("full_text") or tweet["text"], text)
    media = (whole.get("extended_entities") or whole.get("entities") or {}).get("media") or []
    pictures = [
        (x.get("media_url_https") or x.get("media_url"), x.get("ext_alt_text")) for x in media
    ]
    own = {"id": tweet["id_str"], "text": _unescaped(text)} | _picture(pictures, dropped)
    return _without(tweet, _V1_PARTS) | own


def _v2(tweet: Cells, included: Cells, dropped: Counter[Dropped]) -> Cells:
    """`included` has tweets and media by id. twarc's `flatten` puts those in place instead."""
    original = tweet
    for reference in tweet.get("referenced_tweets") or ():
        if reference["type"] == "retweeted":
            original = included.get(reference["id"], reference if "text" in reference else tweet)
    text = (original.get("note_tweet") or original).get("text")
    if original is not tweet:
        text = _retweet(tweet["text"], text)
    attachments = tweet.get("attachments") or original.get("attachments") or {}
    keys = attachments.get("media_keys", ())
    media = attachments.get("media") or [included[key] for key in keys if key in included]
    pictures = [(x.get("url") or x.get("preview_image_url"), x.get("alt_text")) for x in media]
    return _without(tweet, _V2_PARTS) | {"text": _unescaped(text)} | _picture(pictures, dropped)


def _retweet(cut_short: str, original: Any) -> str:
    opening, found, _ = cut_short.partition(": ")
    return f"{opening}: {original}" if found and opening.startswith("RT @") else str(original)


def _unescaped(text: str | None) -> str | None:
    """X escapes these three and no others, so "&copy" in a link must stay as it is."""
    return text and text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _mastodon(status: Cells, dropped: Counter[Dropped]) -> Cells:
    shown = status.get("reblog") or status
    parser = _PlainText()
    parser.feed(shown["content"] or "")
    parser.close()
    pictures = [
        (x.get("url" if x.get("type") == "image" else "preview_url"), x.get("description"))
        for x in shown["media_attachments"] or ()
    ]
    own = {"text": "".join(parser.parts).strip()} | _picture(pictures, dropped)
    return _without(status, _MASTODON_PARTS) | own


class _PlainText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.parts.append({"p": "\n\n", "br": "\n", "li": "\n"}.get(tag, ""))

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


def _picture(pictures: list[tuple[Any, Any]], dropped: Counter[Dropped]) -> Cells:
    """The first of a post's links, each with its description."""
    linked = [each for each in pictures if each[0]]
    dropped[Dropped.OTHER_PICTURES] += len(linked[1:])
    return {"image": linked[0][0], "caption": linked[0][1]} if linked else {}


def _without(record: Mapping[str, Any], names: set[str]) -> Cells:
    return {name: value for name, value in record.items() if name not in names}
