"""No route does heavy work in the process that answers single decisions.

The gateway runs here, on a database that holds enough to make careless work show. Work is counted in function calls,
on every thread, and opening a data set counts as too much. What is handed to a helper is not done at all.
"""

import asyncio
import random
import sys
import threading
from contextlib import closing, contextmanager
from functools import partial

import duckdb
import httpx
import pytest

from tests.client import finish, new_name, ok, train, upload
from tests.service.web.console.pages import Forms, table
from whytree.service.app.factory import create_app
from whytree.service.kit.access.callers import Keyring
from whytree.service.kit.settings import Settings
from whytree.service.web.console.rendering import _templates
from whytree.service.web.console.routes import error_page
from whytree.service.web.gateway.dispatch import Dispatch
from whytree.service.web.gateway.gateway import Gateway

pytestmark = pytest.mark.slow

MOST_CALLS = 50_000  # about ten milliseconds
# The counts are the server's own, and must be had while helpers are stuck. Their number is bounded by the routes'.
LIMITS = {"/metrics": 4 * MOST_CALLS}
HANDED_OVER = 299
FEATURES = [f"x{at}" for at in range(20)]
WORST = dict.fromkeys(FEATURES, 150)  # the applicant who is furthest from approval
RULES = [
    {
        "name": f"rule {at}",
        "action": "decline",
        "when": [
            {"feature": FEATURES[at], "operator": ">", "operand": 600},
            {"feature": FEATURES[at - 1], "operator": "<", "operand": 500},
        ],
    }
    for at in range(20)
]


def synthetic_book(rows):
    chance = random.Random(0)
    lines = [",".join([*FEATURES, "sex", "status"])]
    for _ in range(rows):
        values = [chance.randrange(1000) for _ in FEATURES]
        status = "good" if sum(values) + chance.gauss(0, 700) > 10_000 else "bad"
        lines.append(",".join(map(str, [*values, chance.choice("FM"), status])))
    return "\n".join(lines).encode()


class World:
    """What the requests are about. The models are a small tree, a large one, and a card that is slow to explain."""

    def __init__(self, api):
        self.api = api
        book = upload(api, synthetic_book(5000))
        self.dataset = book["id"]
        self.wide = upload(api, table(3, **{f"c{at}": lambda _, row: row for at in range(400)}))["id"]
        fit = partial(train, api, book, "status", favorable="good", protected=["sex"])
        self.models = [
            fit(params={"max_depth": 2})["model"],
            fit(params={})["model"],
            fit(family="scorecard", tune={"max_splits": 20}, rules=RULES)["model"],
        ]
        self.decisions = {model: self._decide(model) for model in self.models}
        small = self.models[0]
        for id in self.decisions[small][-60:]:
            ok(api.post(f"/decisions/{id}/review", json={"favorable": True, "reason": "On appeal"}))
        lines = "".join(f"{id},good\n" for id in self.decisions[small])
        outcomes = upload(api, f"decision_id,outcome\n{lines}".encode())["id"]
        self.ids = {
            "audits": finish(api, "/audits", {"model": small})["audit"],
            "evaluations": finish(api, "/evaluations", {"model": small})["evaluation"],
            "alternatives": finish(api, "/alternatives", self.search(small))["search"],
            "scorings": finish(api, "/scorings", {"model": small, "dataset": self.dataset})["scoring"],
            "files": ok(api.post("/outcomes", json={"dataset": outcomes}))["id"],
            "jobs": ok(api.get("/jobs"))["items"][0]["id"],
        }
        self.ids["outcome-files"] = self.ids["files"]
        ok(api.post(f"/models/{small}/versions/1/revise", json={}), 201)
        self.ids["promotions"] = ok(api.post(f"/models/{small}/promotions", json={"version": 2, "reason": "A"}), 201)[
            "id"
        ]

    def _decide(self, model):
        rows = [{"reference": model, "features": WORST | {"sex": "FM"[at % 2]}} for at in range(1000)]
        results = ok(self.api.post("/predict/batch", json={"model": model, "rows": rows}))["results"]
        return [result["decision_id"] for result in results]

    def search(self, model):
        return {"model": model, "attribute": "sex", "targets": [0.8]}

    def address(self, method, route, model):
        """The route with its parameters filled in. Whatever is to be deleted is made for the purpose."""
        ids = self.ids | {"datasets": self.dataset if model == self.models[0] else self.wide}
        ids["decisions"] = self.decisions[model][0]
        if method == "DELETE" or route.endswith("/delete"):
            ids["datasets"] = upload(self.api, b"a,b\n1,2\n")["id"]
        if method == "DELETE" and "scorings" in route:
            ids["scorings"] = finish(self.api, "/scorings", {"model": model, "dataset": self.dataset})["scoring"]
        if "{alias}" in route:
            ok(self.api.put(f"/models/{model}/aliases/spare", json={"version": 1}))
        return route.format(
            id=ids[route.partition("/{id}")[0].rpartition("/")[2]] if "{id}" in route else None,
            decision_id=self.decisions[model][0],
            name="console.css" if "static" in route else model,
            version=1,
            number=1,
            node=0,
            alias="spare",
            format="sql",
        )

    def requests(self, method, route, model):
        """The heaviest ways to call a route, each as arguments for httpx."""
        url = self.address(method, route, model)
        if method == "GET":
            return [{"url": url, "params": query} for query in self._queries(route, model)]
        if method == "DELETE":
            return [{"url": url}]
        if route in ("/datasets", "/console/datasets", "/console/datasets/{id}"):
            wide = table(3, **{f"c{at}": lambda _, row: row for at in range(400)})
            return [{"url": url, "files": {"file": ("a.csv", file)}} for file in (synthetic_book(2500), wide)]
        if route.startswith("/console"):
            return [{"url": url, **form} for form in self._forms(url, route, model)]
        if route.endswith("/import"):
            return [{"url": f"/models/{new_name()}/import", "content": self._export(model)}]
        return [{"url": url, "json": body} for body in self._bodies(model)[route]]

    def _export(self, model):
        return self.api.get(f"/models/{model}/versions/1/export").content

    def _queries(self, route, model):
        searches = [{"model": model}, {"reference": model}, {"model": model, "action": "decline"}]
        return {
            "/decisions": [*searches, {"limit": 1000}, {"format": "csv"}, {"format": "parquet"}],
            "/decisions/changes": [{}, {"limit": 1000, "wait": 0.01}],
            "/console/decisions": searches,
            "/console/reviews": [{}, {"reference": model}],
            "/console/find-decision": [{"decision_id": self.decisions[model][0]}],
            "/console/train": [{}, {"dataset": self.dataset}],
        }.get(route, [{}])

    def _forms(self, url, route, model):
        """A page's own form as it stands, or an empty one where the address has no page."""
        if route == "/console/import":
            return [{"data": {"model": new_name()}, "files": {"file": ("a.json", self._export(model))}}]
        if route.endswith("/alternatives"):
            return [{"data": {"attribute": "sex"}}]
        forms = [
            fields for method, action, fields in Forms(self.api.get(url)).found if (method, action) == ("POST", url)
        ]
        typed = {"target": "status", "model": new_name()} if route.endswith("/train") else {}
        return [{"data": fields | typed} for fields in forms or [{}]]

    def _bodies(self, model):
        one = {"model": model, "features": WORST}
        batches = [{"model": model, "rows": [{"features": WORST}] * rows} for rows in (1, 30, 100)]
        tensors = [{"name": name, "shape": [30], "datatype": "FP64", "data": [150] * 30} for name in FEATURES]
        sources = [{}, {"decisions": {}}, {"dataset": self.dataset}]
        outcomes = [{"decision_id": id, "outcome": "bad"} for id in self.decisions[model]]
        training = {"model": new_name(), "dataset": self.dataset, "target": "status", "params": {"max_depth": 1}}
        return {
            "/predict": [one],
            "/explain": [one],
            "/predict/batch": batches,
            "/explain/batch": batches,
            "/v2/models/{name}/infer": [{"inputs": tensors}],
            "/v2/models/{name}/versions/{version}/infer": [{"inputs": tensors}],
            "/decisions/{decision_id}/review": [{"favorable": False, "reason": "Upheld"}],
            "/decisions/erase": [{"applicant_id": new_name()}],
            "/outcomes": [
                {"reference": model, "outcome": "bad"},
                {"rows": outcomes[:30]},
                {"rows": outcomes[:400]},
                {"dataset": self.dataset},
            ],
            "/train": [training, training | {"exclude": ["x0"] * 50_000}],
            "/jobs/{id}/cancel": [{}],
            "/models/{name}/aliases/{alias}": [{"version": 1}],
            "/models/{name}/promotions": [{"version": 1, "reason": "Better"}],
            **{f"/promotions/{{id}}/{verb}": [{"reason": "Read"}] for verb in ("approve", "reject", "withdraw")},
            "/models/{name}/versions/{version}/revise": [{"rules": []}],
            "/models/{name}/versions/{version}/edit": [
                {"nodes": {"1": None}, "preview": True},
                {"tables": {"x0": {"edges": [500]}}, "preview": True},
            ],
            "/scorings": [{"model": model, "dataset": self.dataset}],
            "/audits": [{"model": model, **source} for source in sources],
            "/evaluations": [{"model": model, **source} for source in sources],
            "/alternatives": [self.search(model)],
            "/comparisons": [{"baseline": model, "candidate": model, **source} for source in sources],
        }


class IdleHelpers:
    async def answer(self, lane, scope, body, send):
        await send({"type": "http.response.start", "status": HANDED_OVER, "headers": []})
        return {"type": "http.response.body", "body": b""}


class Meter:
    """Counts calls while `on`, in this thread and in those that start during the block."""

    def __init__(self):
        self.on = False
        self.calls = 0

    def _note(self, frame, event, called):
        if self.on and event in ("call", "c_call"):
            self.calls += MOST_CALLS if called is duckdb.connect else 1

    @contextmanager
    def installed(self):
        for install in (threading.setprofile, sys.setprofile):
            install(self._note)
        try:
            yield self
        finally:
            for install in (threading.setprofile, sys.setprofile):
                install(None)


def test_every_route_is_light_or_leaves_its_work_to_a_helper(sqlite_url, start_server):
    world = World(start_server(sqlite_url).client)
    app = create_app(Settings(database_url=sqlite_url))
    dispatch = Dispatch(app)
    transport = httpx.ASGITransport(Gateway(dispatch, IdleHelpers(), error_page))
    routes = [("GET", "/openapi.json"), *((each.method, each.path) for each in dispatch.endpoints.all)]
    answers = {}
    for template in _templates.list_templates():
        _templates.get_template(template)

    async def walk(client, meter, model):
        for method, route in routes:
            for number, arguments in enumerate(world.requests(method, route, model)):
                request = client.build_request(method, **arguments)
                app.state.context.part(Keyring).refresh()
                meter.calls = 0
                meter.on = True
                response = await client.send(request)
                meter.on = False
                answers[method, route, world.models.index(model), number] = response.status_code, meter.calls

    async def walk_all(meter):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            await walk(client, meter, world.models[0])  # a process compiles its statements only once
            for model in world.models:
                await client.post("/predict", json={"model": model, "features": WORST})  # and loads a version once
                await walk(client, meter, model)

    with closing(app.state.context.db), Meter().installed() as meter:
        asyncio.run(walk_all(meter))

    assert len(routes) > 100
    heavy = {request: calls for request, (_, calls) in answers.items() if calls > LIMITS.get(request[1], MOST_CALLS)}
    assert heavy == {}
    # A request that is refused at the door shows nothing. A conflict is found only after the work.
    reached = {request[:2] for request, (status, _) in answers.items() if status < 400 or status == 409}
    assert set(routes) - reached == set()
    assert [answers["POST", "/explain", model, 0][0] for model in (0, 2)] == [200, HANDED_OVER]
