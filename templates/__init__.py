"""Files that ship with labeler: labelling configs, quota presets, context prompts, the demo."""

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
