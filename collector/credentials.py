"""Keep credentials, which come from the environment alone, out of messages."""

from __future__ import annotations

import os
import re
from urllib.parse import quote, unquote

PROXY_LOGIN = "COLLECTOR_PROXY_LOGIN"
_VARIABLES = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("PGPASSWORD", "TEMPORAL_API_KEY", "ANTHROPIC_API_KEY", "COLLECTOR_MODEL_KEY"),
)
_URL_PASSWORD = re.compile(r"://[^:/@]*:(.+)@|[?&]\w*password=([^&]+)")
_URL_VARIABLES = ("COLLECTOR_DATABASE_URL", "AWS_ENDPOINT_URL", PROXY_LOGIN)
_MOST_CHARACTERS = 400


def without_credentials(error: object) -> str:
    """Return one line of an error's text, with every credential starred out.

    S3 servers quote the access key, and URLs hold passwords.
    """
    secrets = {os.environ.get(name, "") for name in _VARIABLES}
    for name in _URL_VARIABLES:
        secrets.update(*_URL_PASSWORD.findall(os.environ.get(name, "")))
    spellings = {spelt for secret in secrets for spelt in (secret, unquote(secret), quote(secret, safe=""))}
    text = str(error)
    for spelt in sorted(spellings - {""}, key=len, reverse=True):
        text = text.replace(spelt, "***")
    return text.strip().partition("\n")[0][:_MOST_CHARACTERS]
