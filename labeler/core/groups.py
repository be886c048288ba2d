"""Sorting posts into groups by the values of a column. Dates go by month."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

BLANK, OTHER = "(blank)", "(other)"
MOST_VALUES = 30
_MOST_MONTHS = 120
_MOSTLY = 0.9

_MONTH_NAMES = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_MONTHS = [name[:3] for name in _MONTH_NAMES.split("|")]
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_YEAR_FIRST = re.compile(rf"{_YEAR}([-/.])(?P<month>\d\d?)\2\d\d?(?:$|[T ,])")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]((?:19|20)?\d\d)(?:$|[ ,])")
# As in "March 4, 2024", "Mon, 4 Mar 2024 10:00" and Twitter's "Mon Mar 04 10:00:00 +0000 2024".
_MONTH_NAMED = re.compile(
    rf"(?:[a-z]+day,? |[a-z]{{3}},? )?(?:\d\d?(?:st|nd|rd|th)?[ -])?(?P<month>{_MONTH_NAMES})"
    rf"\.?[ -](?:\d\d?(?:st|nd|rd|th)?,? )?(?:[\d:]{{8}} \S+ )?{_YEAR}(?:$|[ ,])",
    re.IGNORECASE | re.ASCII,
)
_EPOCH = re.compile(r"(1\d{9})(?:\d{3}|\.\d+)?")  # seconds or milliseconds, from 2001 to 2033
_TIME_COLUMN = re.compile(r"date|time|created|posted|published|_at$", re.IGNORECASE)


class Grouping(NamedTuple):
    group_of: dict[str, str]
    """For each value."""
    names: list[str]
    """In the order to show them in: dates by time, and the rest by size."""
    are_dates: bool
    note: str | None


def grouping(column: str, counts: Mapping[str, int]) -> Grouping:
    """`counts` has the number of posts with each value, where a blank is ""."""
    filled = Counter({value: count for value, count in counts.items() if value})
    kept, note = _months(column, filled)
    if are_dates := sum(filled[x] for x in kept) > _MOSTLY * filled.total():
        if len({*kept.values()}) > _MOST_MONTHS:
            kept = {value: month[:4] for value, month in kept.items()}
            note = f"{column} spans more than {_MOST_MONTHS} months, so it is grouped by year."
        names = sorted({*kept.values()})
    else:
        names = [value for value, _ in filled.most_common(MOST_VALUES)]
        kept = {value: value for value in names}
        if len(filled) > MOST_VALUES:
            note = note or (
                f"{column} has {len(filled):,} values. The {MOST_VALUES} commonest are shown, "
                f"and the rest are together under {OTHER}."
            )
    names += [OTHER] * (len(kept) < len(filled)) + [BLANK] * ("" in counts)
    group_of = {value: kept.get(value, OTHER) if value else BLANK for value in counts}
    return Grouping(group_of, [*dict.fromkeys(names)], are_dates, note)


def _months(column: str, values: Mapping[str, int]) -> tuple[dict[str, str], str | None]:
    """`2024-03` for each value that is a date, and what had to be assumed."""
    months, year_last, note = {}, {}, None
    is_time = bool(_TIME_COLUMN.search(column))
    for value in values:
        if found := _YEAR_FIRST.match(value):
            months[value] = f"{found['year']}-{found['month']:0>2}"
        elif found := _MONTH_NAMED.match(value):
            months[value] = f"{found['year']}-{_MONTHS.index(found['month'][:3].casefold()) + 1:02}"
        elif (found := _YEAR_LAST.match(value)) and (is_time or len(found[3]) > 2):
            year_last[value] = int(found[1]), int(found[2]), found[3].rjust(3, "0").rjust(4, "2")
        elif is_time and (found := _EPOCH.fullmatch(value)):
            months[value] = f"{datetime.fromtimestamp(int(found[1]), UTC):%Y-%m}"
    if year_last:
        firsts, seconds, _ = map(set, zip(*year_last.values(), strict=True))
        if max(firsts) <= len(_MONTHS) >= max(seconds):
            return months, (
                f"Dates such as {next(iter(year_last))} may have the day or the month first, so "
                "they are not grouped by month. Write them with the year first, as in 2024-03-04."
            )
        place = max(firsts) > len(_MONTHS)
        months |= {value: f"{x[2]}-{x[place]:02}" for value, x in year_last.items()}
    return {x: month for x, month in months.items() if "01" <= month[5:] <= "12"}, note
