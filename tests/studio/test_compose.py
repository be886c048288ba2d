"""compose.yaml, as far as it can be checked without running it."""

from pathlib import Path

import httpx
import yaml
from django.core.validators import URLValidator


def test_label_studio_accepts_and_can_resolve_the_webhooks_host():
    compose = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())
    service = compose["services"]["labeler"]
    url = service["environment"]["LABELER_SERVER__PUBLIC_URL"]
    assert URLValidator.regex.search(f"{url}/webhook")
    assert not URLValidator.regex.search("http://labeler:9090/webhook")
    assert httpx.URL(url).host in service["networks"]["default"]["aliases"]
