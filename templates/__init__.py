"""Files that ship with labeler: labelling configs, presets, prompts, pages and the demo."""

import re
import tomllib
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labeler.core.posts import digest
from labeler.core.studio_form import label_noun
from labeler.core.tasks import Task
from labeler.templates import screen

if TYPE_CHECKING:
    import jinja2

FOLDER = Path(__file__).parent
DEMO_POSTS = FOLDER / "demo" / "posts.jsonl"

_RIGHT_TO_LEFT = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
_MOST_ANSWERS_IN_VIEW = 60
_WIDEST_ANSWERS = 500
_CHECKSUM = re.compile(r"(?<=Checksum:) ?(\w*)(?= -->)")
# Of the four configs of 0.3.0 and earlier, which held no checksum.
_OLD_CHECKSUMS = {"4c8709ff462e6ffc", "43fa321338ccee99", "59038b8fe891c2b8", "431b4342cd0b1304"}


@lru_cache(maxsize=8)
def labelling_config(task: Task, *, by_word: bool = True) -> str:
    """With `by_word`, a selection grows to whole words."""
    labels, categories = screen.label_buttons(task), screen.category_buttons(task)
    described = (x for x in labels + categories if not x.is_former)
    config = rendered(
        "screen.xml",
        task=task,
        labels=labels,
        bare=screen.bare_button(task),
        categories=categories,
        implicit_buttons=partial(screen.implicit_buttons, task),
        our_name=partial(screen.our_name, task),
        described=[x for x in described if task.scheme.descriptions.get(x.name)],
        noun=label_noun(task),
        no_key=screen.NO_KEY,
        by_word=by_word,
        right_to_left=task.scheme.language in _RIGHT_TO_LEFT,
        **_implicit_layout(task),
    )
    return _CHECKSUM.sub(f" {_checksum(config, task)}", config)


def _implicit_layout(task: Task) -> dict[str, Any]:
    """Whether a category's labels are in a menu, and about how many pixels it needs."""
    answers = sum(7 * len(name) + 20 for name in task.labels)
    count = len(task.categories) * len(task.labels)
    has_menus = count > _MOST_ANSWERS_IN_VIEW or answers > _WIDEST_ANSWERS
    name = 7 * max(map(len, task.categories), default=0) + 40
    width = (
        max(170, min(name, 200)) if has_menus else answers + (min(name, 170) if answers else name)
    )
    return {"has_menus": has_menus, "topic_width": width}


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


def _lines(text: str) -> str:
    """For an XML attribute, where a plain line break would become a space."""
    from markupsafe import Markup

    return Markup("&#10;").join(text.expandtabs(4).splitlines())


def rendered(name: str, **values: object) -> str:
    """In HTML and XML, every value is escaped."""
    return _environment().get_template(name).render(values).lstrip()


@cache
def _environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format, "css": _css_text}
    environment.filters |= {"literal": screen.literal, "lines": _lines}
    return environment
