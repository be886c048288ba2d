"""Files that ship with labeler: labelling configs, presets, prompts, pages and the demo."""

import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent
DEMO_POSTS = FOLDER / "demo" / "posts.jsonl"


def labelling_config(task: str) -> str:
    return (FOLDER / f"{task}.xml").read_text("utf-8")


def quota_presets() -> dict[str, dict[str, int]]:
    return tomllib.loads((FOLDER / "quotas.toml").read_text("utf-8"))


def context_templates() -> dict[str, str]:
    return tomllib.loads((FOLDER / "contexts.toml").read_text("utf-8"))


def download_sizes() -> dict[str, float]:
    return tomllib.loads((FOLDER / "models.toml").read_text("utf-8"))


def figure(value: float | None, digits: int = 1, unit: str = "") -> str:
    return "-" if value is None else f"{value:.{digits}f}{unit}"


def rendered(name: str, **values: object) -> str:
    """In HTML, every value is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format}
    return environment.get_template(name).render(values).lstrip()
