"""Writes a prompt as each provider wants it. These bytes are what is archived, so they hold no key."""

from __future__ import annotations

import re
from enum import Enum, auto
from urllib.parse import urlsplit

import msgspec

from collector.llm.messages import Prompt
from collector.values import Json

# Reading values off a page needs little thought, and thinking is paid for and counts as reply.
_EFFORT = "low"
_CLAUDE_WITHOUT_EFFORT = re.compile(r"claude-(?:[23]|haiku-4|sonnet-4-(?:[05]|20)|opus-4-(?:[01]|20))")
_OPENAI_REASONS = re.compile(r"o\d|gpt-[5-9]")
_TAKES_EFFORT = re.compile(r"(?:o\d|gpt-[5-9])(?!.*-(?:chat|pro))|gemini-(?:2\.5|[3-9]|flash|pro)|gpt-oss")
_FIXED_TEMPERATURE = re.compile(r"o\d|gpt-[5-9]|claude|gemini")  # also behind a gateway on this machine
_OLLAMA_PORT = 11434


class Provider(Enum):
    """The kinds of server, which differ in the options that they take."""

    ANTHROPIC = auto()
    OPENAI = auto()
    GEMINI = auto()
    OPENROUTER = auto()
    OLLAMA = auto()
    OLLAMA_CLOUD = auto()  # a local Ollama hands its cloud models' prompts on to it
    OTHER = auto()

    @classmethod
    def of(cls, model: str, url: str | None) -> Provider:
        """Recognise the provider by its server's address and the model's name."""
        if not url:
            return cls.ANTHROPIC
        parts = urlsplit(url)
        for domain, provider in _DOMAINS.items():
            if f".{parts.hostname}".endswith(f".{domain}"):
                return provider
        if re.search(r":(?:.*-)?cloud$", model, re.IGNORECASE):
            return cls.OLLAMA_CLOUD
        return cls.OLLAMA if parts.port == _OLLAMA_PORT else cls.OTHER

    @property
    def is_hosted(self) -> bool:
        return self not in (Provider.OLLAMA, Provider.OTHER)

    @property
    def usual_window(self) -> int:
        """Return the window, in tokens, that is assumed when the user states none.

        Hosted models have far more, but this keeps replies short and prompts in the lowest price tier.
        """
        return {Provider.OLLAMA: 4096, Provider.OTHER: 8192}.get(self, 48_000)

    def request(self, model: str, prompt: Prompt, *, greedy: bool) -> bytes:
        """Return a request's body. `greedy` asks for the likeliest reply, where the model allows that."""
        body = _messages(model, prompt) if self is Provider.ANTHROPIC else _chat(self, model, prompt)
        if greedy and not _FIXED_TEMPERATURE.match(model.rpartition("/")[2]):
            body["temperature"] = 0
        return msgspec.json.encode(body)


_DOMAINS = {
    "api.openai.com": Provider.OPENAI,
    "openai.azure.com": Provider.OPENAI,
    "generativelanguage.googleapis.com": Provider.GEMINI,
    "openrouter.ai": Provider.OPENROUTER,
    "ollama.com": Provider.OLLAMA_CLOUD,
}


def _messages(model: str, prompt: Prompt) -> dict[str, Json]:
    effort = {} if _CLAUDE_WITHOUT_EFFORT.match(model) else {"effort": _EFFORT}
    return {
        "model": model,
        "max_tokens": prompt.max_tokens,
        "system": [{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}],
        "messages": [{"role": "user", "content": prompt.user}],
        "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}, **effort},
    }


def _chat(provider: Provider, model: str, prompt: Prompt) -> dict[str, Json]:
    system = prompt.system
    if provider is Provider.OLLAMA_CLOUD:  # it ignores `response_format`
        system += f"\n\nAnswer with JSON alone, in this schema: {msgspec.json.encode(prompt.schema).decode()}"
    # OpenAI's reasoning models refuse the old name, also through a gateway. Ollama knows no other.
    is_openai = provider is Provider.OPENAI or _OPENAI_REASONS.match(model)
    body: dict[str, Json] = {
        "model": model,
        "max_completion_tokens" if is_openai else "max_tokens": prompt.max_tokens,
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt.user}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": prompt.schema},
        },
    }
    if _TAKES_EFFORT.match(model.rpartition("/")[2]):
        body["reasoning_effort"] = _EFFORT
    elif provider in (Provider.OLLAMA, Provider.OLLAMA_CLOUD):
        body["reasoning_effort"] = "none"  # or any model that can think does, and uses up the reply's room
    if provider is Provider.OPENROUTER:
        body["provider"] = {"require_parameters": True}  # or one that ignores the schema may be chosen
        body["plugins"] = [{"id": "context-compression", "enabled": False}]  # it drops a prompt's middle
    return body
