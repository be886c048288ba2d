"""The posts' language, which decides between the English and the multilingual models."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import regex

from labeler.core.scheme import ENGLISH, MIXED_LANGUAGES
from labeler.store import posts
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

_SAMPLE_POSTS = 300
_CHARACTERS = 500
_FEWEST_BYTES = 15
_SURE = 0.9
_MOST = 0.9
"""With a smaller share in one language, the posts count as mixed. One may be misjudged."""
_NOT_PROSE = regex.compile(r"https?://\S+|[@#] ?\w+|^RT\b|[^\p{L}\p{M}\s'’.,]")


def record_language(workspace: Workspace) -> str | None:
    """After a project's first posts have come. Return it, unless the user has chosen one."""
    if workspace.settings.scheme.language:
        return None
    with workspace.database.read() as connection:
        sample = posts.some_texts(connection, _SAMPLE_POSTS)
    if not sample:
        return None
    language = language_of(sample)
    workspace.change_scheme({"language": language})
    logger.info(
        "The posts' language is %s, so the %s models are used. "
        "`labeler scheme set --language` changes that.",
        "mixed (mul)" if language == MIXED_LANGUAGES else language,
        "English" if language == ENGLISH else "multilingual",
    )
    return language


def warn_if_no_longer_english(workspace: Workspace, added: int) -> None:
    """After a later import. The English models would give its posts poor suggestions in silence."""
    if workspace.settings.labelling.scheme.is_multilingual:
        return
    with workspace.database.read() as connection:
        if added <= (1 - _MOST) * sum(posts.count_by_role(connection).values()):
            return
        language = language_of(posts.some_texts(connection, _SAMPLE_POSTS))
    if language != ENGLISH:
        logger.warning(
            "Many of the posts are not in English, and the project uses the English models. "
            "`labeler scheme set --language %s` changes to multilingual ones.",
            language,
        )


def language_of(texts: Iterable[str]) -> str:
    """English unless the posts clearly say otherwise. Very short ones say little."""
    prose = (" ".join(_NOT_PROSE.sub(" ", text[:_CHARACTERS]).split()) for text in texts)
    guesses = (_identifier().classify(x.lower()) for x in prose if len(x.encode()) >= _FEWEST_BYTES)
    counts = Counter[str](language for language, chance in guesses if chance >= _SURE)
    [(language, count)] = counts.most_common(1) or [(ENGLISH, 0)]
    return language if count + 1 >= _MOST * counts.total() else MIXED_LANGUAGES


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
