"""Files that ship with labeler: labelling configs, presets, prompts, pages and the demo."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from labeler.core.posts import digest
from labeler.core.scheme import SCHEME
from labeler.core.tasks import Task

FOLDER = Path(__file__).parent
DEMO_POSTS = FOLDER / "demo" / "posts.jsonl"

# 9 and 0 are for "Unusable" and "No aspect". Label Studio has its own uses for h, u and v.
_KEYS = "12345678qwert"
_COLOURS = (
    *("#1b9e55", "#4575b4", "#d73027", "#e08214", "#0e9aa7", "#c51b8a"),
    *("#8c6d1f", "#5e4fa2", "#7a9a01", "#b15928", "#1f5f6b", "#6b7280"),
)
_BARE_COLOUR = "#8856a7"
_CHECKSUM = re.compile(r"(?<=Checksum:) ?(\w*)(?= -->)")
# Of the four configs of 0.3.0 and earlier, which held no checksum.
_OLD_CHECKSUMS = {"4c8709ff462e6ffc", "43fa321338ccee99", "59038b8fe891c2b8", "431b4342cd0b1304"}


class _Label(NamedTuple):
    name: str
    description: str
    colour: str
    key: str


@cache
def labelling_config(task: Task, *, by_word: bool = True) -> str:
    """With `by_word`, a selection grows to whole words."""
    labels = [
        _Label(name, SCHEME.description(name), colour, key)
        for name, colour, key in zip(task.labels, _COLOURS, _KEYS, strict=False)
    ]
    bare = []
    if name := task.bare_span_label:
        hint = "It still needs a sentiment" if labels else "Something that the post is about"
        bare = [_Label(name, hint, _BARE_COLOUR, _KEYS[len(labels)])]
    config = rendered("screen.xml", task=task, labels=labels, bare=bare, by_word=by_word)
    return _CHECKSUM.sub(f" {_checksum(config, task)}", config)


def is_unedited(config: str, task: Task) -> bool:
    """Whether some release of labeler made this config for this task, just as it is."""
    return _checksum(config, task) in {*_CHECKSUM.findall(config), *_OLD_CHECKSUMS}


def _checksum(config: str, task: Task) -> str:
    return digest(task, "".join(_CHECKSUM.sub("", config).split()))


def private_script() -> str:
    return (FOLDER / "private.js").read_text("utf-8")


def quota_presets() -> dict[str, dict[str, int]]:
    return tomllib.loads((FOLDER / "quotas.toml").read_text("utf-8"))


def context_templates() -> dict[str, str]:
    return tomllib.loads((FOLDER / "contexts.toml").read_text("utf-8"))


def download_sizes() -> dict[str, float]:
    return tomllib.loads((FOLDER / "models.toml").read_text("utf-8"))


def figure(value: float | None, digits: int = 1, unit: str = "") -> str:
    return "-" if value is None else f"{value:.{digits}f}{unit}"


def _css_text(text: str) -> str:
    """For the inside of a CSS string."""
    return re.sub(r"[^\w:]", lambda sign: f"\\{ord(sign[0]):06x}", text)


def rendered(name: str, **values: object) -> str:
    """In HTML and XML, every value is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format, "css": _css_text}
    return environment.get_template(name).render(values).lstrip()
