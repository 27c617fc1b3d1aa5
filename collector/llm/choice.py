"""Which model to call, what it costs, and the client that reaches it."""

from __future__ import annotations

import ipaddress
import os
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import SplitResult, urlsplit

from collector.errors import OptionError, UsageError
from collector.llm.messages import ModelClient, Prompt, TokenUsage
from collector.llm.providers import Provider
from collector.text import without_path

CLAUDE_KEY = "ANTHROPIC_API_KEY"
CLAUDE_URL = "ANTHROPIC_BASE_URL"
CLAUDE_WORKSPACE = "ANTHROPIC_WORKSPACE_ID"
SERVER_KEY = "COLLECTOR_MODEL_KEY"
_REGIONAL_RATE = 1.1  # Anthropic's and OpenAI's, for inference that stays in one region


@dataclass(frozen=True, slots=True)
class Model:
    """A model's name, server, price and window.

    The SDKs and the price list are slow to import, so each is imported when first needed.
    """

    name: str
    url: str | None = None  # of an OpenAI-compatible server; None means Claude
    price: tuple[float, float] | None = None  # dollars a million tokens, in and out
    context_tokens: int | None = None

    def check(self, *, key_needed: bool = True) -> None:
        """Raise a `UsageError` if the model's address, key or price is missing or unusable."""
        if self.url:
            parts = _parts(self.url, "`model_url`")
            if "@" in parts.netloc or parts.query:
                raise OptionError(f"`model_url` is stored with the job, so put any key in {SERVER_KEY}")
        elif not self.name.startswith("claude"):
            raise OptionError(
                f"{without_path(self.name)} is not a Claude model; give its server with `model_url`"
            )
        elif CLAUDE_URL in os.environ:
            _parts(os.environ[CLAUDE_URL], CLAUDE_URL)
        key = _key(SERVER_KEY if self.url else CLAUDE_KEY)
        if key_needed and not (key or self.url):
            raise OptionError(f"`model` {self.name} needs a key: set {CLAUDE_KEY}")
        self.dollars(TokenUsage(1, 1))

    def dollars(self, usage: TokenUsage, *, batch: bool = False) -> float:
        """Return what this usage costs. Raises `UsageError` if no price is known."""
        if self.price:
            # A stated price has no rates for the cache, so a write is charged at Claude's premium.
            tokens_in = usage.input_tokens + usage.cache_write_tokens / 4
            dollars = (tokens_in * self.price[0] + usage.output_tokens * self.price[1]) / 1e6
            return dollars / 2 if batch else dollars
        if self.is_local:
            return 0.0
        if self.provider is Provider.OLLAMA_CLOUD:
            raise OptionError(
                f"{self.name} runs on ollama.com, not on this machine, and pages would be sent there; "
                "to do that, state its price with `price` IN,OUT in dollars a million tokens"
            )
        import genai_prices

        counts = asdict(usage)
        rate = _REGIONAL_RATE if counts.pop("is_regional") else 1
        tokens = genai_prices.Usage(**counts)
        try:
            if (urlsplit(self.url or "").hostname or "").endswith(".api.openai.com"):
                priced = genai_prices.calc_price(tokens, self.name, provider_id="openai")
                return float(priced.total_price) * _REGIONAL_RATE
            if self.url:
                name = self.name.removeprefix("models/")  # as Gemini lists them
                return float(genai_prices.calc_price(tokens, name, provider_api_url=self.url).total_price)
            priced = genai_prices.calc_price(
                tokens,
                self.name,
                provider_id="anthropic",
                price_context={"processing": "batch"} if batch else None,
            )
        except LookupError:
            raise OptionError(
                f"no price is known for {self.name}, so the spending cap could not hold; "
                "state it with `price` IN,OUT in dollars a million tokens"
            ) from None
        return float(priced.total_price) * rate

    @property
    def server(self) -> str | None:
        """Return the server that answers, for the ledger. None is Anthropic's own API."""
        if self.provider is Provider.OLLAMA_CLOUD:
            return "https://ollama.com"
        if self.url or CLAUDE_URL not in os.environ:
            return self.url
        parts = _parts(os.environ[CLAUDE_URL], CLAUDE_URL)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"  # the rest may hold a secret

    @property
    def provider(self) -> Provider:
        return Provider.of(self.name, self.url)

    @property
    def is_local(self) -> bool:
        return _is_loopback(self.url or "") and not self.provider.is_hosted

    @property
    def window(self) -> int:
        return self.context_tokens or self.provider.usual_window

    def request(self, prompt: Prompt, variant: int = 0) -> bytes:
        """Return a request's body. Only the first variant is greedy, since a vote needs replies that vary."""
        is_own_server = self.is_local or self.provider is Provider.OLLAMA
        return self.provider.request(self.name, prompt, greedy=is_own_server and not variant)

    def connect(self, proxy: str | None = None) -> ModelClient:
        """Return a client for the model. `proxy` is the policy's, for when the environment names none."""
        try:
            if self.url:
                from collector.llm.compatible import Compatible

                window = None if self.provider.is_hosted else self.window
                return Compatible(self.url, _key(SERVER_KEY), window, client_options(self.url, proxy))
            from collector.llm.claude import Claude

            route = client_options(os.environ.get(CLAUDE_URL, "https://api.anthropic.com"), proxy)
            return Claude(_key(CLAUDE_KEY), _key(CLAUDE_WORKSPACE), route)
        except OSError as error:
            raise UsageError(f"SSL_CERT_FILE cannot be read as certificates: {error.strerror}") from None


def client_options(url: str, declared_proxy: str | None) -> dict[str, Any]:
    """Return an HTTP client's options for reaching `url`. What is meant for this machine never leaves it."""
    from urllib.request import getproxies, proxy_bypass

    import httpx2

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all") or declared_proxy
    if not proxy or _is_loopback(url) or proxy_bypass(parts.netloc):
        proxy = None
    else:
        proxy = _parts(proxy if "://" in proxy else f"http://{proxy}", "the proxy for model calls").geturl()
    return {"proxy": proxy, "verify": httpx2.create_ssl_context(), "trust_env": False}


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parts(url: str, setting: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts
    except ValueError:
        pass
    raise OptionError(f"{setting} must be an http or https URL, such as http://localhost:8080")


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has")
    return key
