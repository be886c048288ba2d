"""The text of `labeler.toml`, as labeler writes it."""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from labeler.settings import setting_fields

HEADING = "# To change a setting, remove the # before it."


def settings_file_text(**chosen: str) -> str:
    """A new file. Defaults are commented out, so later releases can improve them."""
    import tomlkit

    lines = [HEADING]
    for section, fields in groupby(setting_fields(), lambda each: each[0].rpartition(".")[0]):
        lines += ["", f"[{section}]"] if section else []
        for name, field in fields:
            key = name.rpartition(".")[2]
            value = chosen.get(key, field.default)
            if isinstance(value, dict):
                value, rows = tomlkit.inline_table(), value
                value.update(rows)
            assignment = tomlkit.dumps({key: value}).strip()
            lines.append(f"{'' if key in chosen else '# '}{assignment}  # {field.description}")
    return "\n".join(lines) + "\n"


def with_scheme(text: str, changes: Mapping[str, Any]) -> str:
    """With these settings under `[scheme]`. The user's other lines and comments stay."""
    import tomlkit
    from tomlkit.items import InlineTable

    for name, field in setting_fields():
        if name.removeprefix("scheme.") in changes:
            shown = re.escape(f"  # {field.description}")
            text = re.sub(rf"^# \w+ = .*{shown}\r?\n", "", text, flags=re.MULTILINE)
    document = tomlkit.parse(text)
    section = document.setdefault("scheme", {})
    for key, value in changes.items():
        is_long = isinstance(value, str) and "\n" in value and not isinstance(section, InlineTable)
        section.pop(key, None)
        section[key] = tomlkit.string(value, multiline=True) if is_long else value
    return tomlkit.dumps(document)
