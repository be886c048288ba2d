"""The HTTP Basic credentials with which Label Studio calls the ML backend."""

import base64
import hmac
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Credentials:
    password: str = field(repr=False)
    user: str = "labeler"

    @property
    def header(self) -> str:
        return "Basic " + base64.b64encode(f"{self.user}:{self.password}".encode()).decode()

    def accepts(self, header: bytes) -> bool:
        return hmac.compare_digest(header, self.header.encode())
