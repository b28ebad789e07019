"""A token bucket."""

import time


class Allowance:
    def __init__(self, most: float, per_second: float) -> None:
        self._most, self._per_second = most, per_second
        self._left, self._at = most, time.monotonic()

    def take(self, amount: float = 1) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._most, self._left + (now - self._at) * self._per_second), now
        if self._left < amount:
            return False
        self._left -= amount
        return True
