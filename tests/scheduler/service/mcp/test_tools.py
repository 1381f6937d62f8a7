"""The official SDK's client, against a live service."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import mcp
import pytest
from anyio.from_thread import start_blocking_portal

import labquota
from scheduler.service.mcp.paging import PAGE_CHARACTERS
from tests.scheduler.service import rig
from tests.scheduler.service.player import PREDICTOR
from tests.small_space import measure, write_space

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


class Agent:
    """Calls tools from a test that is not asynchronous."""

    def __init__(self, portal, client):
        self.raw = lambda tool, **arguments: portal.call(client.call_tool, tool, arguments)
        self.tools = lambda: portal.call(client.list_tools).tools

    def call(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        assert not result.is_error, result.content
        (content,) = result.content
        assert json.loads(content.text) == result.structured_content
        assert len(content.text) < PAGE_CHARACTERS + 2000
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        assert result.is_error
        return result.content[0].text

    def every(self, tool, key, **arguments):
        rows, offset = [], 0
        while offset is not None:
            page = self.call(tool, offset=offset, **arguments)
            rows, offset = rows + page[key], page["next_offset"]
        assert len(rows) == page["total"]
        return rows


@contextmanager
def connected(link, **options):
    client = mcp.Client(f"{link}/mcp", **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_plays_a_whole_trial(serve, mode):
    remote = serve(agents=rig.outside("ada"))
    with connected(remote.trial("ada").base, mode=mode) as agent:
        names = {tool.name for tool in agent.tools()}
        assert names >= {"campaign", "status", "search_designs", "order", "wait", "results"}
        card = agent.call("campaign")
        assert json.loads(card["deliverable"]["example_input"]).keys() == {"x", "y"}
        assert "/v1/" not in json.dumps(card)
        assert len(agent.call("search_designs", table="seed")["designs"]) == 3
        while (status := agent.call("wait"))["state"] == "order":
            left = agent.every("search_designs", "designs", limit=30)
            left.sort(key=lambda row: -int(row["x"]) - int(row["y"]))
            designs = [row["id"] for row in left[: status["quota"]]]
            assert not agent.call("order", designs=designs)["replayed"]
            assert agent.call("order", designs=designs)["replayed"]
        assert "`deliver`" in status["next"]
        found = agent.every("results", "results", sort_by="gain", descending=True, limit=3)
        over_http = labquota.Client(remote.trial("ada").base).results()
        assert [row["gain"] for row in found] == sorted(
            (r["gain"] for r in over_http), reverse=True
        )
        assert all(row["id"] == f"d{row['x']}{row['y']}" for row in found)

        assert "does not parse" in agent.error("deliver", source="function predict( {")
        draft = agent.call("deliver", source="function predict(d) { return n = 1 }", done=False)
        assert ("n is not defined" in draft["warning"], "again" in draft["next"]) == (True, True)
        better = agent.call("deliver", source=PREDICTOR.ljust(4 * 2**20, "\n"), done=False)
        assert (better["seq"], "done=true" in better["next"]) == (2, True)
        assert "stop" in agent.call("deliver", done=True)["next"]
    (trial,) = remote.result()["trials"]
    assert (trial["ordered"], trial["outcome"]) == (8, True)
    assert labquota.audit(remote.db).ok


def test_errors_say_what_to_do_next_in_terms_of_the_tools(serve):
    remote = serve()
    with connected(remote.trial("ada").base) as agent:
        agent.call("wait")
        ids = [row["id"] for row in agent.call("search_designs", limit=5)["designs"]]
        for tool, arguments, remedy in [
            ("order", {"designs": ids}, "up to 4 designs (see `search_designs`)"),
            ("order", {"designs": ["d"]}, "not in the catalog. Choose"),
            ("order", {"designs": ["d" * 2**20]}, "too large"),
            ("order", {"designs": "d"}, "valid list"),
            ("deliver", {"source": PREDICTOR}, "call `order`"),
            ("deliver", {"done": True}, "Nothing has been delivered"),
            ("deliver", {}, "Give a `source`"),
            ("results", {"job_id": "job-9"}, "Leave out `job_id`"),
            ("search_designs", {"where": {"xx": 1}}, "Did you mean 'x'"),
            ("search_designs", {"where": {"id": {"above": 1}}}, "does not hold numbers"),
            ("search_designs", {"sort_by": "gain"}, "no column 'gain'"),
            ("search_designs", {"table": "holdout", "columns": ["gain"]}, "no column 'gain'"),
            ("read_file", {"name": "designs.csv"}, "not a task"),
        ]:
            text = agent.error(tool, **arguments)
            assert (remedy in text, "/v1/" in text) == (True, False), text
        assert agent.call("pass_stage")["next"] == "Call `wait`."
        assert agent.call("wait", seconds=0.05)["state"] == "waiting"
        assert agent.error("order", designs=ids[:4]).endswith("Call `wait`.")


def test_a_space_is_ordered_from_by_values(serve, tmp_path):
    remote = serve(write_space(tmp_path, agents=('name = "ada"',)))
    design = {"t": 80.4, "base": "DBU", "a": 10, "b": 70}
    with connected(remote.trial("ada").base) as agent:
        (example,) = agent.call("campaign")["design_space"]["example"]["designs"]
        agent.call("wait")
        assert "120" in agent.error("order", designs=[design | {"t": 500}])
        order = {"designs": [design, example], "stage": 1}
        agent.call("order", **order)
        agent.call("wait")
        assert agent.call("order", **order)["replayed"]
        (row,) = agent.call("results", where={"t": 80.5, "a": 10})["results"]
        assert row["yield"] == pytest.approx(measure(design | {"t": 80.5}))


def test_a_large_catalog_is_searched_and_read_whole_in_pages_that_fit(serve, tmp_path):
    path = rig.live_study(tmp_path)
    rows = [f"{'d' * 50}{n},{n % 60},{n // 60},{n % 23}" for n in range(3000)]
    (tmp_path / "designs.csv").write_text("\n".join(["id,x,y,gain", *rows]))
    link = serve(path).trial("ada").base
    lab = labquota.Client(link)
    catalog = lab.catalog()
    with connected(link) as agent:
        assert agent.every("search_designs", "designs", limit=10**6) == catalog
        held_out = agent.every("search_designs", "designs", table="holdout", limit=10**6)
        assert held_out == lab.holdout()
        where = {"x": [3, 40], "y": {"at_least": 9, "below": 30}}
        wanted = [row for row in catalog if row["x"] in ("3", "40") and 9 <= int(row["y"]) < 30]
        found = agent.call("search_designs", where=where, sort_by="y", columns=["y"])["designs"]
        assert found == [{"y": y} for y in sorted((row["y"] for row in wanted), key=int)]
        found = agent.call("search_designs", text="D29")["total"]
        assert found == sum("d29" in row["id"] for row in catalog) > 0
        summary = agent.call("search_designs", where=where, summary=True)
        x = summary["columns"][1]
        assert (x["min"], x["max"], sum(x["levels"].values())) == (3, 40, len(wanted))


def test_the_secrets_and_limits_are_those_of_the_lab_api(serve):
    remote = serve()
    link, root = remote.trial("ada").base, remote.links["url"]

    def post(url, token=None, **body):
        headers = ACCEPT | ({"Authorization": f"Bearer {token}"} if token else {})
        return remote.http.post(url, headers=headers, **(body or {"json": LIST_TOOLS}))

    assert post(f"{link}/mcp/").json()["result"]["tools"]
    assert post(f"{root}/mcp", link.rpartition("/")[2]).json()["result"]["tools"]
    assert post(f"{root}/mcp").status_code == 401
    assert post(f"{root}/mcp", remote.links["operator_token"]).status_code == 403
    assert post(f"{link}/mcp", content=b" " * (16 * 2**20 + 1)).status_code == 413
    with connected(remote.trial("bob").base) as agent:
        assert remote.act("reissue", role="trial", agent="bob", campaign="north", wave=1)["ok"]
        with pytest.raises(mcp.MCPError, match="has been replaced"):
            rig.until(lambda: not agent.call("status"))


def test_a_link_has_one_rate_limit_for_both_protocols(serve):
    remote = serve(service="requests_per_second = 0.001")
    link = remote.trial("ada").base
    assert remote.http.get(f"{link}/v1/status").status_code == 200
    reply = remote.http.post(f"{link}/mcp", headers=ACCEPT, json=LIST_TOOLS)
    assert (reply.status_code, "Too many" in reply.json()["error"]["message"]) == (429, True)


def test_it_works_behind_a_proxy_with_another_name_and_a_prefix(serve):
    remote = serve()
    root = remote.links["url"]

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = httpx.Headers(self.headers.items())
            headers.update({"Host": "lab.example.org", "Origin": "https://lab.example.org"})
            body = self.rfile.read(int(headers["content-length"]))
            url = root + self.path.removeprefix("/lab")
            reply = remote.http.post(url, content=body, headers=headers)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers.get("content-type", ""))
            self.end_headers()
            self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        link = remote.trial("ada").base.replace(root, f"http://127.0.0.1:{proxy.server_port}/lab")
        with connected(link) as agent:
            assert agent.call("wait")["quota"] == 4
        proxy.shutdown()
