"""Where a text's words are. Models point at whole words."""

import regex

from labeler.core.posts import Span

# A link, a run of letters and digits, or any other single grapheme. Scripts written without
# spaces go by the character, since a run of them is a whole clause. A flag is matched by
# itself, since \X would count back through a whole run of flags to see where each one starts.
_TOKEN = regex.compile(
    r"https?://[!-~]+|[[\p{L}\p{N}\p{M}_]--[\p{Han}\p{Hiragana}\p{Katakana}]]+"
    r"|\p{Regional_Indicator}{1,2}\p{M}*|(?=\S)\X",
    regex.V1,
)


def word_spans(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _TOKEN.finditer(text)]
