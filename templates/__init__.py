"""Files that ship with labeler: the labelling config, quota presets and the demo."""

import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent
DEMO_POSTS = FOLDER / "demo" / "posts.jsonl"


def labelling_config(task: str) -> str:
    return (FOLDER / f"{task}.xml").read_text("utf-8")


def quota_presets() -> dict[str, dict[str, int]]:
    return tomllib.loads((FOLDER / "quotas.toml").read_text("utf-8"))
