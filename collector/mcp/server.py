"""The five tools. None takes a policy, a header, an identity or a path on this machine."""

import asyncio
from collections.abc import Awaitable
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from pydantic import Field

from collector.collection import Collection
from collector.errors import CollectorError, MissingExtra
from collector.queries import Queries, read_schemas
from collector.results import Policy

try:
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
except ImportError:
    raise MissingExtra("mcp", "collector mcp") from None

PolicySource = Policy | str | Path | None
T = TypeVar("T")

LOG_ROWS = 50
_LOG_KEYS = ("seq", "at", "url", "role", "sent", "outcome", "reason", "status", "sha256")
_INSTRUCTIONS = (
    "These tools reach the web under a policy that the operator has fixed, and every request is logged. "
    "A denial or refusal is final: tell the user, and do not look for a way round it. "
    "Never put an email address or a secret in a URL."
)


def serve(collection: Collection, policy: PolicySource = None, schema: str | Path | None = None) -> None:
    """Answer on stdin and stdout until the client leaves. `schema` is offered beside the built-in ones."""
    tools = Tools(collection, policy, schema)
    # The SDK reads stdin in a thread that cannot be cancelled. After a signal, closing the loop would
    # wait for the client's next line, so the loop is closed only when the client has left.
    runner = asyncio.Runner()
    runner.run(_serve(tools))
    runner.close()


def server_of(tools: "Tools") -> MCPServer[None]:
    server: MCPServer[None] = MCPServer(
        "collector", instructions=_INSTRUCTIONS, version=version("collector"), log_level="WARNING"
    )
    for tool in (tools.fetch, tools.check, tools.extract, tools.log, tools.audit):
        description = " ".join((tool.__doc__ or "").split()).format(**tools.about_schemas)
        reaches_web = tool not in (tools.log, tools.audit)  # and so adds to the ledger
        hints = ToolAnnotations(
            read_only_hint=not reaches_web, destructive_hint=False, open_world_hint=reaches_web
        )
        server.add_tool(tool, description=description, annotations=hints, structured_output=False)
    return server


async def _serve(tools: "Tools") -> None:
    serving = asyncio.create_task(server_of(tools).run_stdio_async())
    try:
        await asyncio.shield(serving)
    finally:
        serving.cancel()
        await tools.session.close()


class Tools:
    """The tools of one session. Each method's docstring is what the client's model reads."""

    def __init__(
        self, collection: Collection, policy: PolicySource, schema: str | Path | None = None
    ) -> None:
        *built_in, default = read_schemas(schema or "article")
        self._schemas = {each.name: each for each in (*built_in, default)}
        self._collection, self._default = collection, default.name
        self.session = Queries(collection).session(policy)
        self.about_schemas = {"schemas": ", ".join(self._schemas), "default": default.name}

    async def fetch(self, url: str, part: Annotated[int, Field(ge=1)] = 1) -> str:
        """Fetch a web page or PDF as Markdown, with its links and the hash of its archived capture.
        A long page comes in parts. If the policy or the site says no, the answer gives the cause."""
        return await _told(self.session.fetch(url, part))

    async def check(self, url: str) -> str:
        """Say whether a URL may be fetched, and by which rule. Only the site's rule files are requested."""
        return _json(await _told(self.session.check(url)))

    async def extract(
        self, url: str, schema: str | None = None, part: Annotated[int, Field(ge=1)] = 1
    ) -> str:
        """Fetch a page and give its records, each value with the quote that it rests on. No model is called.
        Long JSON comes in parts, to be joined. The schemas are {schemas}; the default is {default}."""
        chosen = self._schemas.get(schema or self._default)
        if chosen is None:
            raise ToolError(f"the schemas are {self.about_schemas['schemas']}")
        return await _told(self.session.extract(url, chosen, part))

    async def log(self, after: Annotated[int, Field(ge=0, lt=2**63)] = 0) -> str:
        """This session's requests and denials, oldest first. For more, pass the last `seq` as `after`."""
        job = self.session.job
        rows = list(islice(self._collection.log(job=job.id, after=after), LOG_ROWS + 1)) if job else []
        shown = [
            {key: getattr(row, key) for key in _LOG_KEYS} | {"url": row.url_without_session}
            for row in rows[:LOG_ROWS]
        ]
        return _json({"rows": shown, "more": len(rows) > LOG_ROWS})

    async def audit(self) -> str:
        """Check, offline, that the log and archive are whole and that every request kept to the policy."""
        report = await _told(asyncio.to_thread(self._collection.audit))
        # The findings may be about the operator's other jobs, which are no business of the client's.
        checks = [{"name": each.name, "title": each.title, "state": each.state} for each in report.checks]
        return _json({"verdict": report.verdict, "summary": report.headline, "checks": checks})


async def _told(work: Awaitable[T]) -> T:
    """Await the work, and turn our errors into a `ToolError`. The SDK passes on the cause of no other."""
    try:
        return await work
    except CollectorError as error:
        raise ToolError(str(error)) from None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
