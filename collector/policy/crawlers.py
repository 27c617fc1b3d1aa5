"""The names of other people's crawlers, which an identity of ours may not take as its own."""

from __future__ import annotations

import re

AI_CRAWLERS: tuple[str, ...] = (
    "GPTBot", "OAI-SearchBot", "ChatGPT-User", "ClaudeBot", "Claude-SearchBot", "Claude-User",
    "Google-Extended", "Applebot-Extended", "Meta-ExternalAgent", "PerplexityBot", "CCBot", "Amazonbot",
    "Bytespider",
)  # fmt: skip

WELL_KNOWN: tuple[str, ...] = (
    *AI_CRAWLERS,
    "AdsBot-Google", "AhrefsBot", "AI2Bot", "anthropic-ai", "Applebot", "archive.org_bot", "Baiduspider",
    "Bingbot", "BingPreview", "Bravebot", "Claude-Web", "cohere-ai", "cohere-training-data-crawler",
    "Crawl4AI", "img2dataset", "DeepSeekBot", "Diffbot", "Discordbot", "DotBot", "DuckAssistBot",
    "DuckDuckBot", "FacebookBot",
    "facebookexternalhit", "Google-CloudVertexBot", "Google-InspectionTool", "Googlebot", "GoogleOther",
    "ia_archiver", "ImagesiftBot", "LinkedInBot", "Mediapartners-Google", "Meta-ExternalFetcher",
    "MistralAI-User", "MJ12bot", "MojeekBot", "msnbot", "omgili", "omgilibot", "PanguBot", "Perplexity-User",
    "PetalBot", "Pinterestbot", "SemrushBot", "SeznamBot", "Slackbot", "Slurp", "Sogou", "Storebot-Google",
    "TelegramBot", "Timpibot", "Twitterbot", "Webzio-Extended", "Yandex", "YandexBot", "YouBot",
)  # fmt: skip

# Any user agent may mention these, but none of them is anyone's own token.
BROWSER_WORDS = frozenset(
    {"mozilla", "applewebkit", "gecko", "khtml", "chrome", "chromium", "safari", "firefox"}
)

# A suffix makes a relative of the same crawler, as in Googlebot-News.
_NAMED = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, WELL_KNOWN))})(?:-[a-z]+)*(?!\w)", re.IGNORECASE)


def is_product_token(token: str) -> bool:
    """Tell whether robots.txt can address a crawler by this token.

    RFC 9309 allows letters, `_` and `-`. A few well-known crawlers use digits or dots all the same.
    """
    return bool(re.fullmatch("[A-Za-z_-]+", token) or _NAMED.fullmatch(token))


def well_known_in(text: str) -> list[str]:
    """Return the well-known crawlers that a token or a user agent names, as it spells them."""
    return _NAMED.findall(text)
