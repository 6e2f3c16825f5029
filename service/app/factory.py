"""The application factory."""

import gc
import logging
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from types import FrameType
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from whytree import __version__
from whytree.service.app.openapi import DESCRIPTION, describe
from whytree.service.kit.access.callers import REFRESH_SECONDS, Keyring
from whytree.service.kit.children import when_parent_ends
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.kit.telemetry import metrics
from whytree.service.kit.telemetry.health import Health
from whytree.service.kit.telemetry.logging import configure_logging
from whytree.service.web.console.routes import error_page
from whytree.service.web.gateway.dispatch import Dispatch
from whytree.service.web.gateway.gateway import Gateway
from whytree.service.web.gateway.helpers import Answerer, Helpers

# The packages that have routes, in the order of the OpenAPI document.
FEATURES = (
    "deciding",
    "ledger",
    "notices",
    "web.inference_protocol",
    "datasets",
    "training",
    "kit.jobs",
    "readiness",
    "promotions",
    "registry",
    "imports",
    "policies",
    "evidence",
    "editing",
    "scorings",
    "erasure",
    "audits",
    "alternatives",
    "evaluations",
    "validation",
    "monitoring",
    "web.operations",
    "web.console",
)
_EXIT_SECONDS = 8  # past the limit for requests: for the last seal, and for the worker to hand its jobs back

log = logging.getLogger(__name__)


def create_app(settings: Settings | None = None) -> FastAPI:
    """Make the application: the routes, which are served behind the gateway. Nothing here touches the database."""
    app = FastAPIOffline(
        title="whytree",
        version=__version__,
        description=DESCRIPTION,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # ReDoc and Swagger UI's validator both call other hosts, and telemetry would see applicants' data.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        static_url="/docs/static",
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.context = Context(settings or Settings())
    for feature in FEATURES:
        app.include_router(import_module(f"whytree.service.{feature}.routes").router)
    # Every error rises to the gateway, the one place that answers them.
    for kind in (HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _raise_again)
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    return app


async def _raise_again(_request: Request, error: Exception) -> NoReturn:
    raise error


def create_gateway() -> Gateway:
    """Make what each process of `whytree serve` serves: the application behind its gateway."""
    dispatch = _create_dispatch()
    return Gateway(dispatch, Helpers(dispatch.app.state.context.settings, _create_helper), error_page)


def _create_helper() -> Answerer:
    return _create_dispatch().in_helper


def _create_dispatch() -> Dispatch:
    settings = Settings()
    configure_logging(settings.log_level)
    return Dispatch(create_app(settings))


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    ctx: Context = app.state.context
    _notice_shutdown(ctx)
    when_parent_ends(partial(_shut_down, ctx))
    stop = threading.Event()
    threading.Thread(target=_refresh_keys_and_metrics, args=(ctx, stop), daemon=True).start()
    gc.freeze()  # full collections would otherwise walk every imported module, and stall requests meanwhile
    yield
    stop.set()
    metrics.save()


def _notice_shutdown(ctx: Context) -> None:
    """Learn of a shutdown at its signal. Uvicorn tells only after the last request, too late for one that waits."""
    for number in (signal.SIGTERM, signal.SIGINT):
        uvicorn_handler = signal.getsignal(number)
        if callable(uvicorn_handler) and threading.current_thread() is threading.main_thread():
            signal.signal(number, partial(_begin_shutdown, ctx, uvicorn_handler))


def _begin_shutdown(ctx: Context, then: Callable[..., object], number: int, frame: FrameType | None) -> None:
    ctx.part(Health).stopping = True
    # Python would wait at exit for every thread, and one may be stuck on a database that does not answer.
    last_resort = threading.Timer(ctx.settings.shutdown_seconds + _EXIT_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
    then(number, frame)


def _shut_down(ctx: Context) -> None:
    if not ctx.part(Health).stopping:
        os.kill(os.getpid(), signal.SIGTERM)


def _refresh_keys_and_metrics(ctx: Context, stop: threading.Event) -> None:
    """Read the keys again and share the metrics, until `stop` is set."""
    failing = False
    while not stop.wait(REFRESH_SECONDS):
        metrics.save()
        try:
            ctx.part(Keyring).refresh()
            failing = False
        except Exception:
            if not failing:
                log.exception("the keys could not be read")
            failing = True
