"""Short ways to crawl as a browser in a test."""

from collector.values import Role
from collector.workspace.captures import page_captures, seal
from tests.support.crawls import crawl
from tests.support.web import page, reply, text

BROWSER = {"browser": {"token": "QuayBot", "client": "browser"}}
CLOSED = text("User-agent: *\nDisallow: /closed\n")


def browse(collection, seeds, *, browser=None, declare=BROWSER, **options):
    quick = {"quiet_seconds": 0.1} | (browser or {})
    return crawl(collection, seeds, declare=declare, browser=quick, **options)


def scripted(code, *links, head="", body="", **parts):
    """A page that runs this code, and has no icon to ask for."""
    return page(
        *links, head=f'<link rel="icon" href="data:,">{head}', body=f"{body}<script>{code}</script>", **parts
    )


def javascript(code, headers=None):
    return page_of_type(code, "text/javascript", headers)


def page_of_type(body, content_type, headers=None):
    return reply(
        200, body, {"Content-Type": content_type, "Access-Control-Allow-Origin": "*", **(headers or {})}
    )


def retitle(expression):
    return f"document.title = document.querySelector('h1').textContent = {expression}"


def resources(collection, site):
    """Each path's last (outcome, reason), among those that pages asked for."""
    rows = (row for row in collection.log(host=site.origin) if row.role is Role.RESOURCE)
    return {row.url.removeprefix(site.origin): (row.outcome, row.reason) for row in rows}


def rendered(collection):
    """The latest job's DOMs, by URL and route."""
    workspace = collection.workspace
    with workspace.read() as ledger:
        answers = [each for each in page_captures(workspace, collection.job().id) if each.body_kept]
        doms = {answer.page_url: seal(workspace, ledger, answer).open().dom for answer in answers}
    return {url: dom.decode() for url, dom in doms.items() if dom is not None}
