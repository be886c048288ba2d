"""Downloading a picture whose address came with a post, and so cannot be trusted."""

import socket
import time
from collections.abc import Collection, Mapping
from contextlib import closing
from ipaddress import IPv6Address, IPv6Network, ip_address

import httpx

from labeler.pictures.decode import MAX_PICTURE_BYTES

TIMEOUT = httpx.Timeout(15, connect=5)
_WHOLE_SECONDS = 60
_REDIRECTS = 5
_NAT64 = IPv6Network("64:ff9b::/96")


class DownloadError(Exception):
    """Its message says why, without the address."""


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):  # it may wrap an IPv4 address
        inner = ip_address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or inner or parsed
    return parsed.is_global and not parsed.is_multicast and not parsed.is_reserved


def new_client() -> httpx.Client:
    """No proxy, which would choose the address itself. No kept connections, since they would be
    shared by address, and a certificate is checked by name.
    """
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(
        timeout=TIMEOUT, trust_env=False, verify=httpx.create_ssl_context(), limits=limits
    )


def download(client: httpx.Client, address: str, trusted_hosts: Collection[str]) -> bytes:
    """Only from public addresses and `trusted_hosts`, at every redirect too."""
    try:
        url = httpx.URL(address)
        for _ in range(_REDIRECTS):
            # The address that was checked is the one connected to, whatever DNS says next.
            pinned = url.copy_with(host=_checked_address(url, trusted_hosts))
            answer = get(client, pinned, {"Host": url.netloc.decode()}, url.host)
            if isinstance(answer, bytes):
                return answer
            url = url.join(answer)
    except httpx.InvalidURL, UnicodeError:
        raise DownloadError("it is not a valid address") from None
    raise DownloadError("it redirects too often")


def _checked_address(url: httpx.URL, trusted_hosts: Collection[str]) -> str:
    if url.scheme not in ("http", "https") or not url.host:
        raise DownloadError("it is not a web address")
    if url.host in trusted_hosts:
        return url.host
    try:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise DownloadError("its host was not found") from None
    addresses = [str(each[4][0]) for each in found]
    if not all(map(is_public, addresses)):
        raise DownloadError(f"{url.host} is not public, nor in the setting pictures.trusted_hosts")
    return addresses[0]


def get(client: httpx.Client, url: httpx.URL, headers: Mapping[str, str], name: str) -> bytes | str:
    """The body, or the address that it redirects to. `name` is the one for the certificate."""
    deadline, body = time.monotonic() + _WHOLE_SECONDS, bytearray()
    asked = {**headers, "Accept-Encoding": "identity"}
    try:
        # Built apart from the client, so that no host's cookies reach another.
        request = httpx.Request("GET", url, headers=asked | {"User-Agent": "labeler"})
        request.extensions = {"sni_hostname": name, "timeout": TIMEOUT.as_dict()}
        with closing(client.send(request, stream=True, follow_redirects=False)) as reply:
            if reply.has_redirect_location:
                return str(reply.headers["location"])
            if not reply.is_success:
                raise DownloadError(f"HTTP {reply.status_code}")
            for part in reply.iter_raw():
                body += part
                if len(body) > MAX_PICTURE_BYTES or time.monotonic() > deadline:
                    raise DownloadError("it is over 50 MB, or takes over a minute")
    except httpx.HTTPError as error:
        raise DownloadError(str(error) or type(error).__name__) from None
    return bytes(body)
