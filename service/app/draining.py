"""Closing the listening socket without resetting anyone's connection.

The kernel completes a connection before the server accepts it, and resets all that are still waiting when the socket
closes. Under load there always are some. So shortly before that, the socket begins to ignore new attempts. The waiting
ones are then answered, and each newcomer's next attempt finds the port closed, which tells it that nothing was done.
"""

import ctypes
import socket
import struct
import sys
import threading
from contextlib import suppress

LAME_DUCK_SECONDS = 1
"""How long after the signal the socket closes. Meanwhile, answers ask clients to close their connections."""

_SO_ATTACH_FILTER = 26
# A classic BPF program, which sees each packet from its TCP header on.
_DROP_SYN = [
    (0x30, 0, 0, 13),  # load the byte of flags
    (0x45, 0, 1, 0x02),  # unless SYN is set, skip the next line
    (0x06, 0, 0, 0),  # drop the packet
    (0x06, 0, 0, 0xFFFFFFFF),  # keep it
]


def turn_newcomers_away(listener: socket.socket) -> None:
    """Have the socket ignore new connections, from half of `LAME_DUCK_SECONDS` after now. Only Linux can."""
    if sys.platform == "linux" and listener.fileno() >= 0:
        timer = threading.Timer(LAME_DUCK_SECONDS / 2, _ignore_new_connections, [listener.dup()])
        timer.daemon = True
        timer.start()


def _ignore_new_connections(listener: socket.socket) -> None:
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in _DROP_SYN))
    with listener, suppress(OSError):  # a sandbox may forbid filters
        described = struct.pack("HP", len(_DROP_SYN), ctypes.addressof(program))
        listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, described)
