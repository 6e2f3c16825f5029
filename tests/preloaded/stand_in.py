"""The program that takes Python's place. It imports next to nothing, and has `forking.py` run its arguments."""

import marshal
import os
import signal
import socket
import sys


def open_descriptors():
    # Listing the folder opens one more, which is closed by the time that it is looked for.
    return [int(name) for name in os.listdir("/dev/fd") if os.path.exists(f"/dev/fd/{name}")]


def main():
    descriptors = open_descriptors()
    request = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "group": os.getpgrp(),
        "descriptors": descriptors,
    }
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"{sys.argv[0]}.socket")
    socket.send_fds(connection, [b"\n"], descriptors)
    connection.sendall(marshal.dumps(request))
    answers = connection.makefile()
    process_id = int(answers.readline())
    if not process_id:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    for descriptor in descriptors:
        os.close(descriptor)  # a pipe must close when the fork closes it
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: os.kill(process_id, number))
    status = int(answers.readline())
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


main()
