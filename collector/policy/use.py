"""What a policy may do with a page, given all that its site has said. Any no wins over any yes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from collector.policy.declared import Policy
from collector.policy.vocabulary import FOLLOW_LINKS, KEEP_BODY, MODEL_CALL, PASS_ON, restricted_uses
from collector.values import Signal


@dataclass(frozen=True, slots=True)
class Permission:
    restrictions: tuple[Signal, ...]  # against the policy's purpose: no request, or no record
    against_model: tuple[Signal, ...]
    waived: tuple[Signal, ...]  # these would have restricted something
    keep_body: bool
    pass_on: bool
    follow_links: bool
    licences: tuple[str, ...]


_UNRESTRICTED = Permission((), (), (), keep_body=True, pass_on=True, follow_links=True, licences=())


def judge_use(policy: Policy, signals: Iterable[Signal]) -> Permission:
    distinct = dict.fromkeys(signals)
    if not distinct:
        return _UNRESTRICTED
    against: dict[str, list[Signal]] = {
        use: [] for use in (policy.purpose, MODEL_CALL, KEEP_BODY, PASS_ON, FOLLOW_LINKS)
    }
    waived = []
    for signal in distinct:
        uses = against.keys() & restricted_uses(signal)
        if uses and signal.name in policy.waive:
            waived.append(signal)
            continue
        for use in uses:
            against[use].append(signal)
    return Permission(
        restrictions=tuple(against[policy.purpose]),
        against_model=tuple(against[MODEL_CALL]),
        waived=tuple(waived),
        keep_body=not against[KEEP_BODY],
        pass_on=not against[PASS_ON],
        follow_links=not against[FOLLOW_LINKS],
        licences=tuple(dict.fromkeys(signal.value for signal in distinct if signal.name == "licence")),
    )
