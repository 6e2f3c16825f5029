"""`whytree serve`: the HTTP processes and their worker."""

import ipaddress
import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from functools import partial
from types import FrameType

import uvicorn
from uvicorn.supervisors import Multiprocess

from whytree.service.app.draining import LAME_DUCK_SECONDS, turn_newcomers_away
from whytree.service.kit.access.callers import needs_credentials
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Conflict, Forbidden
from whytree.service.kit.jobs.supervisor import supervised_worker
from whytree.service.kit.telemetry.metrics import FOLDER_VARIABLE
from whytree.service.kit.temporary import sweeping_folders, temporary_folder
from whytree.service.web.gateway.connection import Connection


def serve(ctx: Context, host: str, port: int, *, processes: int, worker: bool, demo: bool) -> None:
    """Serve until told to stop. `worker` keeps a worker running beside the server, and `demo` first adds the demo."""
    # Uvicorn raises the signal again when it has shut down, and the worker must still be stopped after that.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    os.environ["PYTHONSAFEPATH"] = "1"  # keeps the working directory's files from shadowing a child's modules
    with suppress(OSError, ValueError):  # each client takes a file descriptor, and the usual soft limit is 1,024
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(host, port))
        address, port = listener.getsockname()[:2]
        _refuse_open_network(ctx, address)
        stack.enter_context(sweeping_folders())
        if demo:
            from whytree.service.app.compiling import compiling_the_default_learner
            from whytree.service.demo import install_demo

            print("Preparing the demo. The first start compiles the learner, which takes a while.", flush=True)
            install_demo(ctx, compiling_the_default_learner)
        if worker:
            stack.enter_context(supervised_worker())
        ctx.db.close()
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        banner = f"whytree is at {url}, and its API is described at {url}/docs"
        config = _config(ctx, processes)
        if processes == 1:
            config.load()
        else:
            os.environ[FOLDER_VARIABLE] = str(stack.enter_context(temporary_folder()))
        listener.listen(config.backlog)
        print(banner, flush=True)
        if processes == 1:
            server = _Server(config, listener)
            server.run([listener])
            if not server.started:
                sys.exit(1)
        else:
            _Processes(config, [listener]).run()


class _Server(uvicorn.Server):
    """Uvicorn's server, which turns new connections away once it is told to stop.

    Uvicorn has no public hook at that moment. Without this, a restart under load resets connections: see `draining`.
    """

    def __init__(self, config: uvicorn.Config, listener: socket.socket) -> None:
        super().__init__(config)
        self._listener = listener

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        turn_newcomers_away(self._listener)
        super().handle_exit(sig, frame)


class _Processes(Multiprocess):
    """Uvicorn's parent of several servers, which is not public either, changed for the same reason as `_Server`."""

    def __init__(self, config: uvicorn.Config, sockets: list[socket.socket]) -> None:
        super().__init__(config, sockets)
        # Uvicorn looks at its signals only twice a second, and the children may have been sent the same one.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._begin_stopping)

    def _begin_stopping(self, number: int, _frame: FrameType | None) -> None:
        turn_newcomers_away(self.sockets[0])
        self.signal_queue.append(number)

    def terminate_all(self) -> None:
        # While the parent holds the socket, the kernel accepts connections that no process will ever answer.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _bind(host: str, port: int) -> socket.socket:
    """A socket that refuses connections until it listens, so that a port in use is reported before any slow work."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        detail = f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --host or --port."
        raise Conflict("cannot_listen", detail) from None
    return listener


def _refuse_open_network(ctx: Context, address: str) -> None:
    """Refuse to listen beyond this machine while there are no keys."""
    if not (ipaddress.ip_address(address).is_loopback or ctx.settings.listen_without_keys or needs_credentials(ctx)):
        raise Forbidden(
            "no_keys",
            f"No key exists, so anyone who could reach {address} could do anything. Make one first with "
            "`whytree keys create --name NAME --role admin`, or set WHYTREE_LISTEN_WITHOUT_KEYS=true if something "
            "else keeps strangers out.",
        )


def _config(ctx: Context, processes: int) -> uvicorn.Config:
    return uvicorn.Config(
        "whytree.service.app.factory:create_gateway",
        factory=True,
        workers=processes,
        lifespan="on",
        http=partial(Connection, patience=ctx.settings.client_timeout_seconds),  # type: ignore[arg-type]
        ws="none",
        timeout_lame_duck=LAME_DUCK_SECONDS,
        timeout_graceful_shutdown=ctx.settings.shutdown_seconds,
        timeout_keep_alive=75,  # longer than a proxy's usual 60, so that it never sends on a connection being closed
        timeout_worker_healthcheck=60,
        server_header=False,
        # The gateway does these, and uvicorn's access log would quote applicant IDs in queries.
        proxy_headers=False,
        access_log=False,
        log_config=None,
    )
