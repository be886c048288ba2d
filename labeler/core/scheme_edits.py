"""Changing a scheme. Each edit gives the settings under `[scheme]` that differ afterwards."""

from collections.abc import Mapping, Sequence
from typing import Any

from labeler.core.errors import LabelerError
from labeler.core.scheme import Scheme, check_names, either

Names = str | Sequence[str] | Mapping[str, str]
"""`"A,B"`, a list, or each name with its description."""
Changes = dict[str, Any]


def with_names(
    scheme: Scheme,
    labels: Names | None = None,
    categories: Names | None = None,
    descriptions: Mapping[str, str] | None = None,
) -> Changes:
    """A name that is only spelt differently, such as `positive` for `POS`, is renamed."""
    given = {"labels": labels, "categories": categories}
    tables = _tables(scheme) | {x: _table(y) for x, y in given.items() if y is not None}
    new = Scheme(tuple(tables["labels"]), tuple(tables["categories"]))
    respelt = {x: new.label_named(x) for x in scheme.labels}
    respelt |= {x: new.category_named(x) for x in scheme.categories}
    kept = {now: scheme.descriptions.get(old, "") for old, now in respelt.items() if now}
    described = {_known(new, name): text for name, text in (descriptions or {}).items()}
    for table in tables.values():
        table |= {x: described.get(x, text or kept.get(x, "")) for x, text in table.items()}
    return _changes(scheme, tables, {x: y for x, y in respelt.items() if y and y != x})


def added(scheme: Scheme, name: str, description: str, *, is_category: bool) -> Changes:
    _checked([*scheme.labels, *scheme.categories, name])
    tables = _tables(scheme)
    tables["categories" if is_category else "labels"][name] = description
    return _changes(scheme, tables, {})


def renamed(scheme: Scheme, old: str, new: str) -> Changes:
    old = _known(scheme, old)
    if new != old and new in (*scheme.labels, *scheme.categories):
        raise LabelerError(f"The scheme has {new!r} already. `labeler scheme merge` joins the two.")
    tables = {
        kind: {new if name == old else name: text for name, text in table.items()}
        for kind, table in _tables(scheme).items()
    }
    return _changes(scheme, tables, {old: new})


def merged(scheme: Scheme, old: str, into: str) -> Changes:
    old, into = _known(scheme, old), _known(scheme, into)
    if old == into or (old in scheme.labels) != (into in scheme.labels):
        raise LabelerError("Name two labels, or two categories, to merge.")
    return _changes(scheme, _tables(scheme, without=old), {old: into})


def removed(scheme: Scheme, name: str) -> Changes:
    return _changes(scheme, _tables(scheme, without=_known(scheme, name)), {})


def _tables(scheme: Scheme, without: str | None = None) -> dict[str, dict[str, str]]:
    return {
        kind: {str(x): scheme.descriptions.get(x, "") for x in names if x != without}
        for kind, names in (("labels", scheme.labels), ("categories", scheme.categories))
    }


def _table(names: Names) -> dict[str, str]:
    if isinstance(names, str):
        names = [each.strip() for each in names.split(",")] if names.strip() else []
    listed = _checked([*map(str, names)])
    return (
        dict(zip(listed, names.values(), strict=True))
        if isinstance(names, Mapping)
        else dict.fromkeys(listed, "")
    )


def _checked(names: list[str]) -> list[str]:
    try:
        check_names(names)
    except ValueError as error:
        raise LabelerError(f"That scheme cannot be used: {error}.") from None
    return names


def _known(scheme: Scheme, name: str) -> str:
    names = (*scheme.labels, *scheme.categories)
    found = name if name in names else scheme.label_named(name) or scheme.category_named(name)
    if found is None:
        raise LabelerError(f"The scheme has no {name!r}. Use {either(names)}.")
    return str(found)


def _changes(
    scheme: Scheme, tables: Mapping[str, dict[str, str]], moves: Mapping[str, str]
) -> Changes:
    names = {name for table in tables.values() for name in table}
    former = {old: moves.get(now, now) for old, now in scheme.renamed.items()} | dict(moves)
    now = {
        **tables,
        "renamed": {str(x): str(y) for x, y in former.items() if x != y and y in names},
    }
    before = {**_tables(scheme), "renamed": dict(scheme.renamed)}
    return {key: table for key, table in now.items() if [*table.items()] != [*before[key].items()]}
