"""Real servers for tests and benchmarks: whytree, Postgres, PgBouncer and nginx. All listen on loopback."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from glob import glob
from pathlib import Path

import httpx
import psycopg

python = sys.executable
"""What runs whytree. The tests put a quicker one here: see `tests.preloaded`."""


def whytree():
    """The command `whytree`, as a list of words."""
    return [python, "-m", "whytree"]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def environment(database_url, **settings):
    """This process's environment, with `settings` as WHYTREE_* variables."""
    settings = {"worker_niceness": 0} | settings  # on a busy machine, a polite worker would never get a turn
    named = {f"WHYTREE_{name.upper()}": str(value) for name, value in settings.items()}
    # Tests start many processes, and each would otherwise translate every module again.
    return os.environ | named | {"WHYTREE_DATABASE_URL": database_url, "PYTHONDONTWRITEBYTECODE": ""}


def run_command(database_url, *arguments, **settings):
    env = environment(database_url, **settings)
    return subprocess.run([*whytree(), *arguments], env=env, capture_output=True, text=True, timeout=300)


class Server:
    """`whytree serve` with `arguments`, and a client for it. It can be started again after `stop` or `kill`."""

    def __init__(self, database_url, folder, *arguments, **settings):
        self.database_url = database_url
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = Path(folder) / f"server-{self.port}.log"
        self.client = httpx.Client(base_url=self.url, timeout=330, trust_env=False)
        self.command = [*whytree(), "serve", "--port", str(self.port), *arguments]
        self.env = environment(database_url, **settings)
        self.options = {}  # more arguments for Popen
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            # A fork can join a process group only within its own session.
            apart = {"start_new_session": True} if self.command[0] == sys.executable else {"process_group": 0}
            options = {"env": self.env, "cwd": self.log.parent} | apart | self.options
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **options)
        try:
            wait_until(self._is_ready, "the server", seconds=300)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_ready(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log.read_text()}"
        with suppress(httpx.TransportError):
            return self.client.get("/health/ready").status_code == 200

    def kill(self):
        """End the server and its children at once, with no chance to clean up."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class Worker:
    """`whytree worker`, or the same command of another `script`."""

    def __init__(self, database_url, folder, script=None, **settings):
        command = [python, script, "worker"] if script else [*whytree(), "worker"]
        self.log = Path(folder) / f"worker-{uuid.uuid4().hex}.log"
        with self.log.open("ab") as log:
            env = environment(database_url, **settings)
            self.process = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log, process_group=0)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()


def postgres_programs():
    """The folder of Postgres's server programs, or None. Debian keeps them off the PATH."""
    found = [*sorted(glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).resolve().parent if found[0] else None


class Postgres:
    """A throwaway cluster. It can be started again after `stop`."""

    def __init__(self, standby_of=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="whytree-postgres-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url("postgres"), "-R", "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync")

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def return_as_standby(self):
        (self.folder / "data" / "standby.signal").touch()
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [postgres_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")
        return self

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--wait", "-m", mode, check=False)

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"whytree_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)


def system_program(name):
    """The path of a daemon, or None. Debian keeps them off an ordinary user's PATH."""
    return shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))


def _is_listening(process, port, log):
    assert process.poll() is None, f"{process.args[0]} exited:\n{log.read_text()}"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class PgBouncer:
    """A pooler before `postgres`, in transaction mode. It gives each transaction the next of its connections."""

    def __init__(self, postgres):
        self.port, self._postgres = free_port(), postgres
        self.log, self._settings, users = (postgres.folder / f"pgbouncer.{end}" for end in ("log", "ini", "users"))
        users.write_text('"postgres" ""\n')
        self._settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\npool_mode = transaction\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = trust\n"
            f"auth_file = {users}\nserver_round_robin = 1\n"
        )

    def url(self, direct_url):
        return direct_url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def __enter__(self):
        with self.log.open("ab") as log:
            command = [system_program("pgbouncer"), self._settings]
            self.process = subprocess.Popen(command, user=self._postgres.user, stdout=log, stderr=log)
        wait_until(lambda: _is_listening(self.process, self.port, self.log), "PgBouncer")
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()


class Nginx:
    """nginx before `server`, as docs/reference/operations.md sets it up. HTTPS has a self-signed `certificate`.

    `location` takes the place of the directives that the page gives for `location /`.
    """

    def __init__(self, server, folder, https=False, location=None):
        self.port = free_port()
        self.url = f"http{'s' if https else ''}://127.0.0.1:{self.port}"
        self.folder = Path(folder) / f"nginx-{self.port}"
        self.folder.mkdir()
        self.certificate, self.log = self.folder / "whytree.pem", self.folder / "log"
        page = (Path(__file__).parents[1] / "docs/reference/operations.md").read_text()
        site = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1]
        site = site.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}").replace("/etc/ssl", str(self.folder))
        site = site.replace("listen 443 ssl", f"listen 127.0.0.1:{self.port}{' ssl' if https else ''}")
        if location is not None:
            site = re.sub(r"location / \{.*?\}", lambda _: f"location / {{ {location} }}", site, flags=re.DOTALL)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (self.folder / "nginx.conf").write_text(f"{main}\nhttp {{ {scratch}\n{site} }}")
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost"
        names = "-addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout whytree.key -out whytree.pem"
        subprocess.run(f"{request} {names}".split(), cwd=self.folder, check=True, capture_output=True)
        trust = ssl.create_default_context(cafile=self.certificate)
        self.client = httpx.Client(base_url=self.url, timeout=330, trust_env=False, verify=trust)

    def __enter__(self):
        command = [system_program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", self.log]
        self.process = subprocess.Popen(command)
        wait_until(lambda: _is_listening(self.process, self.port, self.log), "nginx")
        return self

    def __exit__(self, *error):
        self.client.close()
        self.process.kill()
        self.process.wait()
