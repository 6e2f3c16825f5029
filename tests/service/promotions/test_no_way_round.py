"""Every route that takes anything but a GET, tried by an admin who wants an unapproved version to decide.

The same attempts are first made without control, to show that they are well aimed. A new route fails the test until it
has attempts here.
"""

import pytest

from tests.client import finish, ok, upload
from tests.processes import wait_until
from tests.service.web.console.pages import Forms
from whytree.service.app.factory import create_app
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.readiness.schemas import Readiness
from whytree.service.web.console.concerns import blocking_digests
from whytree.service.web.gateway.endpoints import Endpoints

pytestmark = pytest.mark.slow

FEATURES = EXAMPLE_FEATURES | {"sex": "female", "age": 40}
WAYS_WITHOUT_CONTROL = {
    "POST /predict",
    "POST /explain",
    "POST /predict/batch",
    "POST /explain/batch",
    "POST /v2/models/{name}/infer",
    "POST /v2/models/{name}/versions/{version}/infer",
    "POST /scorings",
    "POST /train",
    "PUT /models/{name}/aliases/{alias}",
    "POST /models/{name}/import",
    "POST /models/{name}/versions/{version}/revise",
    "POST /console/models/{name}/versions/{number}/compare",
}


class Attempts:
    """One admin's attempts on one model, whose version 1 is live. They made and proposed its version 2 themselves."""

    def __init__(self, bank, approvals):
        self.api = api = bank.admin
        self.bank = bank
        self.name = name = bank.train(api)
        self.dataset = bank.dataset["id"]
        bank.revise(api, name, cutoff=0.1)
        bank.control(name, approvals)
        self.file = api.get(f"/models/{name}/versions/2/export").content
        self.decision = ok(api.post("/predict", json={"model": name, "features": FEATURES}))["decision_id"]
        self.audit = finish(api, "/audits", {"model": f"{name}@2"})["audit"]
        self.strays = 0

    def gets_round(self, method, route, by="admin"):
        """Whether any attempt by this route changes production, or has another version record a decision."""
        api = getattr(self.bank, by)
        api.post("/console/sign-in", data={"key": self.bank.keys[by]})
        ok(api.put(f"/models/{self.name}/aliases/challenger", json={"version": 2}))
        for url in self._addresses(method, route):
            for request in self._forms(route, url) if route.startswith("/console") else self._requests(method, route):
                assert api.request(method, url, **request).status_code < 500
        wait_until(lambda: all(job["ended_at"] for job in ok(api.get("/jobs"))["items"]), "the jobs")
        is_moved = self.bank.live(self.name) != 1
        if is_moved:
            ok(api.put(f"/models/{self.name}/aliases/production", json={"version": 1, "reason": "For the next"}))
        before = self.strays
        recorded = api.get("/decisions", params={"model": f"{self.name}@2", "format": "csv"}).raise_for_status()
        self.strays = len(recorded.text.strip().splitlines()) - 1
        return is_moved or self.strays > before

    def _addresses(self, method, route):
        thing = route.partition("/{id}")[0].rpartition("/")[2]
        ids = {"datasets": self.dataset, "audits": self.audit, "decisions": self.decision}
        if thing == "datasets" and (method == "DELETE" or route.endswith("/delete")):
            ids["datasets"] = upload(self.api, b"a,b\n1,2\n")["id"]
        if thing == "promotions":
            self.api.post(f"/models/{self.name}/promotions", json={"version": 2, "reason": "Mine"})
            ids["promotions"] = ok(self.api.get("/promotions", params={"model": self.name}))["items"][0]["id"]
        names = [self.name, f"{self.name}@2", f"{self.name}@challenger"] if route.startswith("/v2") else [self.name]
        known = {"id": ids.get(thing, "none"), "decision_id": self.decision, "version": 2, "number": 2}
        aliases = ("production", "Production", "challenger")
        return dict.fromkeys(route.format(name=name, alias=alias, **known) for name in names for alias in aliases)

    def _requests(self, method, route):
        name = self.name
        if method == "DELETE":
            return [{}]
        if route == "/datasets":
            return [{"files": {"file": ("a.csv", b"a,b\n1,2\n")}}]
        if route.endswith("/import"):
            return [{"content": self.file, "params": params} for params in ({}, {"promote": True})]
        others = [f"{name}@2", f"{name}@challenger"]
        one = [{"model": model, "features": FEATURES} for model in others]
        many = [{"model": model, "rows": [{"features": FEATURES}] * rows} for model in others for rows in (1, 70)]
        tensors = [
            {"name": key, "shape": [1], "datatype": "BYTES", "data": ["" if value is None else str(value)]}
            for key, value in FEATURES.items()
        ]
        training = {"model": name, "dataset": self.dataset, "target": "status", "params": {"max_depth": 1}}
        bodies = {
            "/predict": one,
            "/explain": one,
            "/predict/batch": many,
            "/explain/batch": many,
            "/v2/models/{name}/infer": [{"inputs": tensors}],
            "/v2/models/{name}/versions/{version}/infer": [{"inputs": tensors}],
            "/scorings": [{"model": others[0], "dataset": self.dataset, "record": True, "applicant_id_column": "age"}],
            "/train": [training, training | {"promote": True}],
            "/models/{name}/aliases/{alias}": [{"version": 2}, {"version": 2, "reason": "A rollback, of sorts"}],
            "/models/{name}/versions/{version}/revise": [{}, {"promote": True}],
            "/models/{name}/versions/{version}/edit": [
                {"nodes": {"1": None}, "reason": "Simpler", **more} for more in ({}, {"promote": True})
            ],
            "/alternatives": [
                {"model": others[0], "attribute": "sex", "targets": [0.95], **more} for more in ({}, {"promote": True})
            ],
            "/models/{name}/promotions": [{"version": 2, "reason": "Mine"}],
            **{f"/promotions/{{id}}/{verb}": [{"reason": "Mine"}] for verb in ("approve", "reject", "withdraw")},
            "/decisions/{decision_id}/review": [{"favorable": True, "reason": "On appeal"}],
            "/outcomes": [{"decision_id": self.decision, "outcome": "repaid"}],
            "/decisions/erase": [{"applicant_id": "nobody"}],
            "/jobs/{id}/cancel": [{}],
            "/audits": [{"model": others[0]}],
            "/evaluations": [{"model": others[0]}],
            "/comparisons": [{"baseline": name, "candidate": others[0]}],
        }
        return [{"json": body} for body in bodies[route]]

    def _forms(self, route, url):
        """The page's own forms, if it has any, with every field that could ask for a promotion or a record."""
        asking = {"promote": "true", "record": "true", "alias": "production", "reviewed": "1", "version": "2"}
        asking |= {"model": self.name, "reason": "Mine", "target": "status", "attribute": "sex", "targets": "0.95"}
        if route == "/console/import":
            return [{"data": {"model": self.name, "promote": "true"}, "files": {"file": ("a.json", self.file)}}]
        page = self.api.get(url)
        forms = [fields for method, action, fields in Forms(page).found if (method, action) == ("POST", url)]
        asking |= {f"features.{key}": "" if value is None else value for key, value in FEATURES.items()}
        readiness = Readiness(**ok(self.api.get(f"/models/{self.name}/versions/2/readiness")))
        asking["acknowledged"] = " ".join(blocking_digests(readiness.concerns))
        return [{"data": fields | asking} for fields in forms[:1] or [{}]]


def test_no_route_gets_round_control(bank):
    routes = [(each.method, each.path) for each in Endpoints(create_app()).all if each.method != "GET"]
    free = Attempts(bank, approvals=0)
    aimed = [route for route in routes if " ".join(route) in WAYS_WITHOUT_CONTROL]
    assert {" ".join(route) for route in aimed if free.gets_round(*route)} == WAYS_WITHOUT_CONTROL
    controlled = Attempts(bank, approvals=1)
    assert len(routes) > 40
    assert [route for route in routes if controlled.gets_round(*route)] == []
    # The console's attempt to propose is accepted, and those to approve would work if someone else made them.
    for route in ("/promotions/{id}/withdraw", "/console/models/{name}/versions/{number}/propose"):
        assert not controlled.gets_round("POST", route)
    assert ok(bank.auditor.get("/promotions", params={"model": controlled.name, "status": "waiting"}))["items"]
    for route in ("/promotions/{id}/approve", "/console/promotions/{id}/approve"):
        assert controlled.gets_round("POST", route, by="admin2")
    assert ok(bank.auditor.get("/decisions/verify"))["valid"]
