"""Where a text's words are. Models point at whole words."""

from collections.abc import Iterator

import regex

from labeler.core.posts import Span

# Chinese, Japanese, Thai and its neighbours put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}ーｰﾞﾟ]"
_LETTER = r"[\p{L}\p{N}\p{M}_]"
# A link, a run of such a script, a run of other letters and digits, or any other single grapheme.
# A flag is matched by itself, since \X would count back through a whole run of flags to see where
# each one starts. A run is cut at a length that no clause has, so that splitting it stays quick.
_TOKEN = regex.compile(
    rf"https?://[!-~]+|[{_LETTER}--{_UNSPACED}]+|((?:[{_LETTER}&&{_UNSPACED}]\p{{M}}*){{1,1000}})"
    r"|\p{Regional_Indicator}{1,2}\p{M}*|(?=\S)\X",
    regex.V1,
)


def word_spans(text: str) -> list[Span]:
    spans: list[Span] = []
    for match in _TOKEN.finditer(text):
        if match.lastindex:
            spans += _by_dictionary(match[0], match.start())
        else:
            spans.append(Span(*match.span()))
    return spans


def _by_dictionary(run: str, start: int) -> Iterator[Span]:
    from icu4py.breakers import WordBreaker  # here, since most projects never need its 30 MB

    # ICU chooses the dictionary by the script. Its own offsets are in UTF-16, so lengths are used.
    for word in WordBreaker(run, "und"):
        yield Span(start, start + len(word))
        start += len(word)
