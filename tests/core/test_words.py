"""Word boundaries, above all in scripts that have no spaces."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler.core.words import word_spans


@pytest.mark.parametrize(
    "words",
    [
        "この|ラーメン|の|スープ|は|美味しい|。",
        "酒店|的|房间|很|干净|，|WiFi|很|差",  # noqa: RUF001
        "อาหาร|อร่อย|มาก|แต่|พนักงาน|บริการ|ช้า",
        "😀|𠮷|は|iPhone15|の|カメラ",
    ],
)
def test_a_text_without_spaces_is_cut_into_words(words):
    text = words.replace("|", "")
    assert "|".join(text[start:end] for start, end in word_spans(text)) == words


def test_other_scripts_go_by_their_spaces():
    text = "لكنّ الخدمة 배터리가 좋아요 खाना déjà_vu"
    assert [text[start:end] for start, end in word_spans(text)] == text.split()


@given(st.text("aé1 \n。東京𠮷のーｶﾞอาหร่้\u200b\u200d\ufe0f\u3099😀"))
def test_words_are_in_order_and_leave_out_only_spaces(text):
    spans = word_spans(text)
    assert all(first.end <= second.start for first, second in pairwise(spans))
    assert all(start < end for start, end in spans)
    assert "".join(text[start:end] for start, end in spans) == "".join(text.split())
