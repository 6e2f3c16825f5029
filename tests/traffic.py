"""A small model, and clients that ask it for decisions without pause while something goes wrong."""

import http.client
import json
import random
import threading
import time
from collections import Counter

from tests.client import ok, train, upload
from tests.processes import wait_until

FEATURES = {"income": 31000, "home": "rent"}


def small_loans(rows=200, incomes=range(15_000, 90_000, 1000)):
    """A synthetic CSV file, in which those who earn under 40,000 mostly default."""
    chance = random.Random(0)
    lines = ["income,home,status"]
    for _ in range(rows):
        income = chance.choice(incomes)
        repaid = (income >= 40000) != (chance.random() < 0.1)
        lines.append(f"{income},{chance.choice(['rent', 'own'])},{'repaid' if repaid else 'defaulted'}")
    return "\n".join(lines).encode()


def training_body(api, model):
    dataset = upload(api, small_loans())
    return {"model": model, "dataset": dataset["id"], "target": "status", "params": {"max_depth": 2}}


def small_model(api, model=None):
    """Train on `small_loans`, and return the model's name."""
    return train(api, upload(api, small_loans()), "status", model, favorable="repaid", params={"max_depth": 2})["model"]


def recorded_ids(api, model):
    ids, query = set(), {"model": model, "limit": 1000}
    while True:
        page = ok(api.get("/decisions", params=query))
        ids.update(item["decision_id"] for item in page["items"])
        if page["next"] is None:
            return ids
        query["cursor"] = page["next"]


class Traffic:
    """`clients` threads for each port. `answered` has the ID of every decision that was received whole."""

    def __init__(self, ports, model, clients=4, pause=0.005):
        self.answered = []
        self.refusals = []  # (status, Retry-After, body)
        self._body = json.dumps({"model": model, "applicant_id": "A-1", "features": FEATURES}).encode()
        self._pause = pause
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._ask, args=(port,)) for port in ports * clients]

    def _ask(self, port):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        while not self._stop.wait(self._pause):
            try:
                connection.request("POST", "/predict", self._body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                body = json.loads(response.read())
            except (OSError, http.client.HTTPException):
                connection.close()
                time.sleep(0.05)
                continue
            if response.status == 200:
                self.answered.append(body["decision_id"])
            else:
                self.refusals.append((response.status, response.getheader("Retry-After"), body))
                time.sleep(0.05)
        connection.close()

    def statuses(self):
        return Counter(status for status, _, _ in self.refusals)

    def wait_for(self, more):
        """Wait until `more` decisions have been answered from now."""
        goal = len(self.answered) + more
        wait_until(lambda: len(self.answered) >= goal, f"{more} more decisions")

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        for thread in self._threads:
            thread.join()
