"""What a call costs."""

from bot.config.models import Cost


def dollars(cost: Cost, tokens_in: int, tokens_out: int, cached: int, written: int) -> float:
    """`tokens_in` includes those read from the cache and written to it."""
    read_price = cost.input if cost.cache_read is None else cost.cache_read
    write_price = cost.input if cost.cache_write is None else cost.cache_write
    fresh = max(tokens_in - cached - written, 0)
    return (fresh * cost.input + cached * read_price + written * write_price + tokens_out * cost.output) / 1e6
