"""Load from wrk, and the servers that whytree is measured beside."""

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from tests.processes import free_port, wait_until

MLSERVER_VERSION = "1.7.1"
NEW_ID = "################"
"""In a body or a header: replaced by 16 random digits in every request."""

_SCRIPT = """
local requests, at = {}, 0
init = function(arguments)
  math.randomseed(tonumber(arguments[2]))
  for line in io.lines(arguments[1]) do
    -- The text between IDs, at odd places, since searching a large batch afresh would take a good share of a core.
    local pieces = {}
    for piece in (wrk.format("POST", nil, nil, line) .. "################"):gmatch("(.-)################") do
      if #pieces > 0 then pieces[#pieces + 1] = "" end
      pieces[#pieces + 1] = piece
    end
    requests[#requests + 1] = pieces
  end
end
local function new_id() return string.format("%08d%08d", math.random(0, 99999999), math.random(0, 99999999)) end
request = function()
  at = at % #requests + 1
  local pieces = requests[at]
  for place = 2, #pieces, 2 do pieces[place] = new_id() end
  return table.concat(pieces)
end
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format("[%d, %d, %d, %d, %d]\\n", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(50), latency:percentile(99)))
end
"""

_FIT_TREE = """
import sys, joblib, numpy as np
from sklearn.tree import DecisionTreeClassifier
rows = np.load(sys.argv[1])
joblib.dump(DecisionTreeClassifier(max_depth=8, random_state=0).fit(rows[:, :-1], rows[:, -1]), sys.argv[2])
"""


@dataclass(frozen=True)
class Run:
    requests: int
    rate: float
    p50_ms: float
    p99_ms: float


def wrk(url: str, bodies: Sequence[Any], seconds: int, connections: int, headers: Mapping[str, str]) -> Run:
    """POST the bodies in turn. Any answer but a success is an error."""
    with tempfile.TemporaryDirectory() as name:
        script, lines = Path(name, "load.lua"), Path(name, "bodies")
        script.write_text(_SCRIPT)
        lines.write_text("".join(json.dumps(body) + "\n" for body in bodies))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=20s", f"-s{script}"]
        command += [f"-H{key}: {value}" for key, value in {"Content-Type": "application/json", **headers}.items()]
        seed = np.random.default_rng().integers(2**31)
        output = subprocess.run([*command, url, "--", lines, str(seed)], check=True, capture_output=True, text=True)
    requests, microseconds, errors, p50, p99 = json.loads(output.stdout.splitlines()[-1])
    if errors or not requests:
        raise RuntimeError(f"{errors} of {requests} requests to {url} failed")
    return Run(requests, requests / microseconds * 1e6, p50 / 1000, p99 / 1000)


@contextmanager
def _serving(command: Sequence[Any], ready: str, folder: Path) -> Iterator[None]:
    def answers() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} exited:\n{log.read_text()}")
        with suppress(httpx.TransportError):
            return httpx.get(ready, trust_env=False).is_success
        return False

    log = folder / "peer.log"
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output, cwd=folder) as process:
        try:
            wait_until(answers, ready)
            yield
        finally:
            process.kill()


@contextmanager
def empty_endpoint(folder: Path) -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "empty_endpoint:app", f"--app-dir={Path(__file__).parent.resolve()}"]
    command += [f"--port={port}", "--no-access-log", "--no-proxy-headers", "--no-server-header"]
    with _serving(command, f"http://127.0.0.1:{port}/openapi.json", folder):
        yield f"http://127.0.0.1:{port}/predict"


def install_mlserver(environment: Path) -> None:
    """In a virtual environment of its own, since it needs older releases of libraries that whytree uses."""
    if not (environment / "bin" / "mlserver").exists():
        venv.create(environment, with_pip=True, upgrade_deps=True)  # Python 3.11's own pip cannot resolve them
        packages = [f"{package}=={MLSERVER_VERSION}" for package in ("mlserver", "mlserver-sklearn")]
        subprocess.run([environment / "bin" / "pip", "install", "-qq", *packages], check=True, stdout=sys.stderr)


@contextmanager
def mlserver(environment: Path, rows: np.ndarray, folder: Path) -> Iterator[str]:
    """MLServer at its fastest for so small a model: no worker processes, no metrics and no access log.

    It serves a depth-8 tree, which its own scikit-learn fits to `rows`, whose last column is the label.
    """
    programs, port = environment.resolve() / "bin", free_port()
    np.save(folder / "rows.npy", rows)
    subprocess.run([programs / "python", "-c", _FIT_TREE, "rows.npy", "model.joblib"], cwd=folder, check=True)
    settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "debug": False}
    (folder / "settings.json").write_text(json.dumps(settings | {"parallel_workers": 0, "metrics_endpoint": None}))
    model = {"name": "loans", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    url = f"http://127.0.0.1:{port}/v2/models/loans"
    with _serving([programs / "mlserver", "start", "."], f"{url}/ready", folder):
        yield f"{url}/infer"
