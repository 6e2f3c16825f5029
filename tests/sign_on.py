"""A real OpenID Connect provider on loopback: npm's oidc-provider, which `npm ci --prefix tests/provider` installs.

with Provider(folder) as provider, Server(url, folder, **provider.settings) as server:
    provider.sign_in_on(page, "approver")  # in a browser
    provider.sign_in(client, "modeller")  # with httpx
"""

import json
import shutil
import subprocess
from pathlib import Path

import httpx

from tests.processes import _is_listening, free_port, wait_until
from whytree.service.kit.roles import ROLES

PACKAGE = Path(__file__).parent / "provider"


def is_installed():
    return bool(shutil.which("node")) and (PACKAGE / "node_modules" / "oidc-provider").exists()


class Provider:
    """The provider, with one account named for each role, in the group `ROLEs`. Each start makes new signing keys.

    Its host is `localhost` and the servers' is 127.0.0.1, so a browser takes them for different sites.
    """

    secret = "the-secret/of+the=client"

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"http://localhost:{self.port}"
        self.log = Path(folder) / f"provider-{self.port}.log"
        self.settings = {
            "oidc_issuer": self.url,
            "oidc_client_id": "whytree",
            "oidc_client_secret": self.secret,
            "oidc_roles": ",".join(f"{role}s={role}" for role in ROLES),
        }
        self._file = self.log.with_suffix(".json")
        self._state = {"secret": self.secret, "accounts": {}, "faults": {}}
        for role in ROLES:
            self.add(role, f"The {role.title()}", [f"{role}s"])

    def add(self, subject, name, groups, **claims):
        """Add or change an account. Its name and groups are given as user information, and not in the ID token."""
        self._state["accounts"][subject] = {"name": name, "groups": groups, **claims}
        self._save()
        return subject

    def misbehave(self, **faults):
        """Have these faults, and no others, from now on.

        `claims`, `userinfo` and `description` change the ID token, the user information and the discovery document.
        `signature` is "stranger", "secret" or "none". `hang` is a path that is never answered. `repeat` answers any
        code with the last tokens.
        """
        self._state["faults"] = faults
        self._save()

    def _save(self):
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps(self._state))
        draft.replace(self._file)

    def callback_for(self, client, subject, **query):
        """Begin at the client's server, sign in here, and give the address to which the browser is sent back."""
        response = client.get("/console/sign-on", params=query)
        assert response.status_code == 303, response.text
        with httpx.Client(trust_env=False, verify=False) as browser:
            while (address := response.url.join(response.headers["location"])).port == self.port:
                is_form = address.path.startswith("/interaction/")
                response = browser.get(address, params={"account": subject} if is_form else None)
        return address

    def sign_in(self, client, subject, **query):
        """Sign an httpx client in, and give the server's last answer."""
        return client.get(self.callback_for(client, subject, **query))

    def sign_in_on(self, page, subject, address="/"):
        """Sign in a Playwright page whose `base_url` is the server's, on the way to `address`. Sign out first."""
        page.goto(address)
        page.get_by_role("link", name="Sign in with single sign-on").click()
        page.get_by_label("Account").fill(subject)
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(lambda url: not url.startswith(self.url))

    def start(self):
        with self.log.open("ab") as log:
            command = ["node", PACKAGE / "provider.js", str(self.port), self._file]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(lambda: _is_listening(self.process, self.port, self.log), "the provider")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
