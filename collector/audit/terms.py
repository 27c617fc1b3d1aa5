"""The policy that a job declared, and the one that it is judged by."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from collector.ledger.events import JobSource
from collector.policy.declared import Policy
from collector.policy.scope import ScopeList
from collector.values import Tokens


class Terms:
    """The policy that a job declared, and the one that it is judged by.

    `policy` is `declared`, unless the audit asks whether another would have allowed the job.
    """

    def __init__(self, sha256: str, declared: Policy, other: Policy | None) -> None:
        self.sha256, self.declared, self.policy = sha256, declared, other or declared
        self.is_other = other is not None
        self.allow, self.deny = ScopeList(self.policy.scope.allow), ScopeList(self.policy.scope.deny)
        self.tokens, self.headers = cache(self._tokens), cache(declared.headers)

    def _tokens(self, identity: str) -> Tokens:
        """Return the robots.txt tokens that bind an identity.

        Under another policy, the names that were presented still bind, and so do that policy's.
        """
        declared, judged = tokens_of(self.declared, identity), tokens_of(self.policy, identity)
        return Tokens(tuple(dict.fromkeys(declared.obeyed + judged.obeyed)), judged.also)


def tokens_of(policy: Policy, identity: str) -> Tokens:
    """Return an identity's tokens under a policy.

    The first identity stands in for one that the policy does not have.
    """
    return policy.tokens(identity if identity in policy.identities else next(iter(policy.identities)))


@dataclass
class JobState:
    """How a job was started, and its current policy."""

    source: JobSource
    identities: tuple[str, ...]
    depth: int
    terms: Terms | None = None

    @property
    def is_for_model(self) -> bool:
        """Whether a model chooses the job's pages, and is shown each one."""
        return self.source in ("agent", "mcp")
