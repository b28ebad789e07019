"""The environment that a child process gets."""

from collections.abc import Collection, Mapping

from bot.config.secrets import SECRET_VARIABLE
from bot.core.redaction import Redactor


def without_secrets(env: Mapping[str, str], redact: Redactor, keep: Collection[str] = ()) -> dict[str, str]:
    """Drops each variable that holds a configured secret or is named like a secret, unless `keep` names it."""
    return {
        name: value
        for name, value in env.items()
        if name in keep or not (name == "REDIS_URL" or SECRET_VARIABLE.search(name) or redact(value) != value)
    }
