"""Keeps configured secrets out of chats and logs."""

from collections.abc import Iterable

MASK = "[redacted]"
# Local servers take placeholder keys such as "ollama", and masking those would garble ordinary text.
SHORTEST_SECRET = 8


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: list[str] = []
        self.add(*secrets)

    def add(self, *secrets: str) -> None:
        known = {*self._secrets, *(secret for secret in secrets if len(secret) >= SHORTEST_SECRET)}
        self._secrets = sorted(known, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def unfinished(self, text: str) -> str:
        """Redacts text that is still growing, and so may end in the first part of a secret."""
        text = self(text)
        sizes = (size for secret in self._secrets for size in range(1, len(secret)) if text.endswith(secret[:size]))
        return text[: len(text) - max(sizes, default=0)]
