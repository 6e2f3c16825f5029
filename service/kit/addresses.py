"""Which addresses a secret may be sent to."""

import ipaddress
from urllib.parse import urlsplit


def is_protected(address: str) -> bool:
    """Whether an address is HTTPS, or HTTP that never leaves this machine. One that holds a password is neither."""
    try:
        parts = urlsplit(address)
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc:
            return False
        if parts.scheme == "http":
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https"
