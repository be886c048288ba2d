"""A private Label Studio: on loopback, closed to sign-ups, and calling nobody."""

import importlib.util
import os
import time
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path

import httpx

from labeler.core.errors import LabelerError
from labeler.processes import Child

LOOPBACK = "127.0.0.1"
_DJANGO_SETTINGS = "label_studio.core.settings.label_studio"
_START_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Login:
    email: str
    password: str = field(repr=False)
    token: str = field(repr=False)


def pictures_folder(folder: Path) -> Path:
    """Label Studio serves only subfolders of its document root."""
    return folder / "files" / "pictures"


def picture_url(name: str) -> str:
    return f"/data/local-files/?d=pictures/{name}"


class PrivateStudio:
    """Starts at once, with its data in `folder`."""

    def __init__(self, folder: Path, port: int, login: Login, log: Path) -> None:
        if importlib.util.find_spec("label_studio") is None:
            raise LabelerError(
                "Label Studio is not installed. Install labeler with its `studio` extra, "
                "or use your own Label Studio with `labeler connect`."
            )
        self.login = login
        self.url = f"http://{LOOPBACK}:{port}"
        folder.mkdir(mode=0o700, exist_ok=True)  # its database holds the token in the clear
        pictures_folder(folder).mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("LABEL_STUDIO_")}
        options = _options(folder, self.url, login)
        self._child = Child(
            "labeler.studio.private",
            *("start", "--no-browser", "--internal-host", LOOPBACK, "--port", str(port)),
            log=log,
            environment=inherited
            | {f"LABEL_STUDIO_{name}": value for name, value in options.items()}
            | {"DJANGO_SETTINGS_MODULE": _DJANGO_SETTINGS, "no_proxy": LOOPBACK},
        )

    def check_running(self) -> None:
        if self._child.exit_code is not None:
            raise LabelerError(f"Label Studio has stopped. Its log is {self._child.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while time.monotonic() < deadline:
                self.check_running()
                try:
                    http.get(f"{self.url}/health").raise_for_status()
                    return
                except httpx.HTTPError:
                    time.sleep(0.25)
        raise LabelerError(f"Label Studio did not start in time. Its log is {self._child.log}.")

    def stop(self) -> None:
        self._child.stop()


def _options(folder: Path, url: str, login: Login) -> dict[str, str]:
    # Its address guard stays on, and lets through one address: that of our ML backend.
    elsewhere = [*IPv4Network("0.0.0.0/0").address_exclude(IPv4Network(LOOPBACK)), "::/0"]
    return {
        "BASE_DATA_DIR": str(folder),
        "DJANGO_DB": "sqlite",
        "DATABASE_NAME": str(folder / "label_studio.sqlite3"),
        "HOST": url,
        "DEBUG": "false",
        "ALLOWED_HOSTS": f"{LOOPBACK},localhost",
        "CORS_ALLOW_ALL_ORIGINS": "false",
        "USERNAME": login.email,
        "PASSWORD": login.password,
        "USER_TOKEN": login.token,
        "ENABLE_LEGACY_API_TOKEN": "true",
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(map(str, elsewhere)),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(pictures_folder(folder).parent),
    }
