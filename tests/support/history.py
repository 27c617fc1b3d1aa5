"""Writing a workspace's history directly: any conduct, good or bad, at any time, with no server."""

from msgspec.structs import replace

from collector import urls
from collector.http.messages import parse_response
from collector.ledger.events import (
    Intent,
    JobStarted,
    ModelIntent,
    ModelOutcome,
    PageExtracted,
    Rendering,
    RenderStarted,
    Reply,
    SeedHosts,
    new_id,
    request_fields,
)
from collector.ledger.records import Content, Provenance
from collector.policy.outcomes import judge_answer
from collector.policy.pace import retry_after
from collector.policy.rule_files import rule_file_state
from collector.policy.signals import response_signals
from collector.policy.site import SiteRules
from collector.values import DOM_TYPE, Role, RuleFile
from collector.workspace import spans
from collector.workspace.core import Workspace
from collector.workspace.inspection import InspectOptions, inspect
from collector.workspace.jobs import policy_set
from collector.workspace.records import PageResult, keep_pages
from collector.workspace.warc.records import NewRecord, pack
from tests.support.policies import policy
from tests.support.web import body_hash, page, reply, text

HARBOUR = "https://harbour.example"
HTTP = "application/http"


class Writer:
    """It logs truthfully what it is told to do, and checks no rule. Nothing is stored until `save`."""

    def __init__(self, path):
        self.workspace = Workspace(path, create=True)
        self.now = 1_800_000_000.0
        self._file = self.workspace.archive.writer("0123456789ab")
        self._file.start_file()
        self._events, self._spans, self._pages = [], {}, []

    def start(self, *origins, identities=("main",), depth=0, source="web", patterns=None, **settings):
        self.job, self._rules = f"job-{new_id()}", {}
        self.log(
            JobStarted(job=self.job, source=source, identities=identities, depth=depth, **patterns or {})
        )
        self.declare(**settings)
        self.log(SeedHosts(job=self.job, hosts=tuple(urls.split(f"{o}/").host for o in origins or [HARBOUR])))
        return self

    def declare(self, **settings):
        self.policy = policy(**settings)
        self.log(policy_set(self.job, self.policy))

    def read_rules(self, robots="", *, origin=HARBOUR, identity="main", tdmrep=None):
        """Pass `tdmrep=False` to leave that file unasked."""
        self.fetch(f"{origin}/robots.txt", text(robots), role=Role.ROBOTS, identity=identity)
        if tdmrep is not False:
            answer = text(tdmrep, "application/json") if tdmrep else reply(404)
            self.fetch(f"{origin}/.well-known/tdmrep.json", answer, role=Role.TDMREP, identity=identity)
        return self

    def visit(self, url, response=None, *, dom=b"<p>Rendered</p>", loads=lambda page: None, **more):
        """A page in a browser. `loads` is given its request's id, and makes the sub-requests."""

        def run(intent):
            self.log(RenderStarted(job=self.job, id=intent.id, url=intent.url))
            loads(intent.id)

        return self.fetch(url, response, dom=dom, meanwhile=run, **more)

    def fetch(
        self, url, response=None, *, after=2.0, headers=(), lie=None, dom=None, meanwhile=None, **intended
    ):
        """`after` is the seconds since the last request. `lie` changes fields of the logged outcome.

        `rewrite` changes the text of the archived request, and `address` is where that went.
        """
        rewrite, address = intended.pop("rewrite", str), intended.pop("address", None)
        identity = intended.pop("identity", "main")
        url, response = (HARBOUR + url if url.startswith("/") else url), response or page()
        self.now += after
        role, tokens = intended.pop("role", Role.PAGE), self.policy.tokens(identity)
        known = self._rules.setdefault(urls.split(url).origin, {})
        named = [] if role is Role.ROBOTS else [known.get((Role.ROBOTS, identity)), known.get(Role.TDMREP)]
        named = [each for each in named if each]
        site = SiteRules([file for _, file in named], tokens)
        fields = {
            "rules": tuple(id for id, _ in named),
            "addresses": ("127.0.0.1",),
            "policy": self.policy.sha256,
        }
        fields |= {"verdict": site.verdict(url) if named else None, "identity": identity, "role": role}
        intent = Intent(job=self.job, id=new_id(), at=self.now, url=url, **(fields | intended))
        outcome = self._outcome(intent, response, headers, site, dom, rewrite, address)
        self.log(intent)
        if meanwhile:
            meanwhile(intent)
        self.log(replace(outcome, **lie or {}))
        if role.is_rule_file:
            state = rule_file_state(role, outcome.status, outcome.refusal)
            content = (parse_response(response)[1], outcome.sha256) if state == "found" else ()
            file = RuleFile(role, url, state, *content)
            known[(role, identity) if role is Role.ROBOTS else role] = (intent.id, file)
        return outcome

    def ask_model(self, capture, dollars=0.01, reserved=None):
        call = {"job": self.job, "id": new_id()}
        about = {"request": capture.id, "url": capture.url, "policy": self.policy.sha256}
        prompt, answer = (
            self.archive(NewRecord("metadata", self.now, "text/plain", b"prompt")) for _ in "12"
        )
        intent = ModelIntent(
            **call,
            **about,
            stored=prompt,
            purpose="extract",
            model="m",
            key="k",
            reserved_dollars=reserved or dollars,
        )
        outcome = ModelOutcome(**call, stored=answer, ending="done", status=200, dollars=dollars)
        self.log(intent, outcome)
        return intent, outcome

    def extract(self, capture):
        about = {"job": self.job, "id": capture.id, "url": capture.url, "policy": self.policy.sha256}
        event = PageExtracted(**about, extraction=f"of-{self.job}", outcome="extracted")
        content = Content(status="complete", data={"title": "Lifeboat news"})
        self._pages.append(PageResult(event, capture, Provenance("article", "0", "test"), 0, (content,)))

    def log(self, *events):
        self._events += events

    def archive(self, *records):
        packed = pack(records)
        self._spans[packed.stored[0].id] = self._file.append(packed.data)
        return packed.stored

    def save(self):
        self._file.sync()
        with self.workspace.write() as transaction:
            transaction.log(*self._events)
            spans.add(transaction, self._spans)
            keep_pages(transaction, self._pages)
        self._events, self._spans, self._pages = [], {}, []
        return self.workspace

    def close(self):
        self._file.close()
        self.workspace.close()

    def _outcome(self, intent, response, headers, site, dom, rewrite, address):
        url, parts, address = intent.url, urls.split(intent.url), address or intent.addresses[0]
        sent = [("Host", parts.origin.partition("://")[2]), *self.policy.headers(intent.identity), *headers]
        lines = (f"{intent.method} {parts.target} HTTP/1.1", *(f"{k}: {v}" for k, v in sent), "", "")
        request = rewrite("\r\n".join(lines))
        head, body, _ = parse_response(response)
        found = inspect(InspectOptions(url, intent.role, len(body)), head, body)
        signals = response_signals(url, head, found.markup, self.policy.tokens(intent.identity))
        return Reply(
            **request_fields(intent),
            **judge_answer(url, head, found.refusal)._asdict(),
            stored=self.archive(
                NewRecord("request", self.now, HTTP, request.encode(), url, {"WARC-IP-Address": address}),
                NewRecord("response", self.now, HTTP, response, url),
                *([NewRecord("conversion", self.now, DOM_TYPE, dom, url)] if dom else []),
            ),
            rendering=Rendering() if dom else None,
            at=self.now,
            sent=True,
            sent_at=self.now,
            address=address,
            status=head.status,
            sha256=body_hash(response),
            refusal=found.refusal,
            wire_bytes=len(response),
            retry_at=retry_after(head, self.now),
            signals=() if intent.role.is_rule_file else (*site.signals(url), *signals),
        )
