"""Keeping out strangers who borrow a visitor's browser, or who reach a server with no keys through a proxy."""

import ipaddress
import re
from collections.abc import Collection, Mapping

from whytree.service.kit.errors import Forbidden

_HOST = re.compile(r"\[([0-9a-f:.]+)\](?::\d+)?|([^:\[\]]+)(?::\d+)?")
_FROM_PROXIES = frozenset(
    (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip")
)


def refuse_proxied(http_version: str, headers: Mapping[bytes, bytes]) -> None:
    """Refuse a request that came through a proxy. On a server with no keys, a proxy makes every stranger look local.

    Left to its defaults nginx adds no header, but it speaks HTTP/1.0, which browsers and libraries do not.
    """
    if http_version == "1.0" or not _FROM_PROXIES.isdisjoint(headers):
        raise Forbidden(
            "proxied",
            "This server has no keys, so it refuses a request that came through a proxy, or over HTTP/1.0 as proxies "
            "send them. Make a key with `whytree keys create --name NAME --role admin`.",
        )


def refuse_cross_site(headers: Mapping[bytes, bytes]) -> None:
    """Refuse a request that a page of another origin made. A page can neither forge nor omit both these headers."""
    if site := headers.get(b"sec-fetch-site"):
        own = site in (b"same-origin", b"none")
    else:
        origin = headers.get(b"origin")
        own = origin is None or origin.partition(b"://")[2] == headers.get(b"host")
    if not own:
        raise Forbidden(
            "cross_site", "A page on another site sent this request. Use this server's own pages, or a backend."
        )


def refuse_rebound_host(header: bytes, allowed: Collection[str]) -> None:
    """On a server with no keys, refuse a host name that a stranger could have pointed at it.

    Such a name makes the stranger's page the same origin as this server. An address cannot be pointed elsewhere.
    """
    match = _HOST.fullmatch(header.decode("latin-1").lower())
    host = (match[1] or match[2]) if match else ""
    if header and host != "localhost" and host not in allowed and not _is_address(host):
        raise Forbidden(
            "unknown_host",
            f"This server has no keys, so it does not answer to the name {host[:100]!r}. Use localhost or an IP "
            "address, make a key with `whytree keys create`, or add the name to WHYTREE_ALLOWED_HOSTS.",
        )


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
