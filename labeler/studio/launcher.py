"""A private Label Studio: on loopback, closed to sign-ups, and calling nobody."""

import importlib.util
import os
import sqlite3
import time
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.processes import Child
from labeler.studio.address import LOOPBACK, running_at

_DJANGO_SETTINGS = "label_studio.core.settings.label_studio"
_DATABASE = "label_studio.sqlite3"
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


def erase_leftovers(folder: Path, picture_urls: Container[str | None]) -> None:
    """Delete the pictures that are not in use, and what deleted tasks left in the database file."""
    for path in pictures_folder(folder).glob("*"):
        if picture_url(path.name) not in picture_urls:
            path.unlink()
    with closing(sqlite3.connect(folder / _DATABASE, timeout=60)) as database:
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


class PrivateStudio:
    """Starts at once, with its data in `folder`, on the first of `ports` that is free."""

    url: str
    """Known after `wait_until_ready`."""

    def __init__(self, folder: Path, ports: Sequence[int], login: Login, log: Path) -> None:
        if importlib.util.find_spec("label_studio") is None:
            raise LabelerError(
                "Label Studio is not installed. Install labeler with its `studio` extra, "
                "or use your own Label Studio with `labeler connect`."
            )
        self.login = login
        self._folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)  # its database holds the token in the clear
        pictures_folder(folder).mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("LABEL_STUDIO_")}
        options = private_options(folder, login)
        self._child = Child(
            "labeler.studio.process",
            *map(str, [folder, *ports]),
            log=log,
            environment=inherited
            | {f"LABEL_STUDIO_{name}": value for name, value in options.items()}
            | {"DJANGO_SETTINGS_MODULE": _DJANGO_SETTINGS, "no_proxy": LOOPBACK},
        )

    def check_running(self) -> None:
        if self._child.exit_code is not None:
            reason = self._child.last_line() if self._child.exit_code > 0 else "It was killed."
            raise LabelerError(f"Label Studio has stopped. {reason} Its log is {self._child.log}.")

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while (url := running_at(self._folder)) is None:
            self.check_running()
            if time.monotonic() > deadline:
                raise LabelerError(
                    f"Label Studio did not start in time. Its log is {self._child.log}."
                )
            time.sleep(0.1)
        self.url = url

    def stop(self) -> None:
        self._child.stop()


def private_options(folder: Path, login: Login) -> dict[str, str]:
    # Its address guard stays on, and lets through one address: that of our ML backend.
    elsewhere = [*IPv4Network("0.0.0.0/0").address_exclude(IPv4Network(LOOPBACK)), "::/0"]
    return {
        "BASE_DATA_DIR": str(folder),
        "DJANGO_DB": "sqlite",
        "DATABASE_NAME": str(folder / _DATABASE),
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
        "SSRF_PROTECTION_ENABLED": "true",  # 1.23.0 has other defaults for these three
        "ML_BLOCK_LOCAL_IP": "true",
        "DEBUG_MODAL_EXCEPTIONS": "false",
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(map(str, elsewhere)),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(pictures_folder(folder).parent),
    }
