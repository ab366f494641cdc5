"""What the console makes of paths and bodies, on a real server."""

from urllib.parse import quote

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from yarl import URL

from trimtab.console import arguments, export
from trimtab.ledger.pagination import Page


class LedgerThatFailsOnTheSecondPage:
    async def call(self, _operation, **filters):
        if "cursor" in filters:
            raise ConnectionError
        return Page([], "more")


@pytest.fixture
async def client():
    async def echo(request):
        await arguments.read_body(request, 10)
        return web.json_response(arguments.from_path(request))

    async def exported(_):
        return await export.decisions(LedgerThatFailsOnTheSecondPage(), {})

    app = web.Application()
    app.add_routes([arguments.route("POST", "/runs/{run}/case", echo), web.get("/csv", exported)])
    async with TestClient(TestServer(app)) as opened:
        yield opened


async def post(client, path, **options):
    return await client.session.post(URL(f"{client.make_url('')}{path}", encoded=True), **options)


@pytest.mark.parametrize("run", ["a/b %2F?é", "{x}", "100%", "%25", "a+b", "a\nb", "#;"])
async def test_a_parameter_in_the_path_may_be_any_text(client, run):
    response = await post(client, f"/runs/{quote(run, safe='')}/case")

    assert await response.json() == {"run": run}


@pytest.mark.parametrize("path", ["/runs/a/case/", "//runs/a/case"])
async def test_extra_slashes_at_either_end_do_not_count(client, path):
    assert await (await post(client, path)).json() == {"run": "a"}


@pytest.mark.parametrize("chunked", [None, True])
@pytest.mark.parametrize(("size", "status"), [(10, 200), (11, 413)])
async def test_the_limit_on_a_body_is_exact(client, size, status, chunked):
    assert (await post(client, "/runs/a/case", data=b"x" * size, chunked=chunked)).status == status


async def test_an_export_that_fails_midway_does_not_pass_for_a_whole_one(client):
    with pytest.raises(aiohttp.ClientError):
        await (await client.get("/csv")).read()
