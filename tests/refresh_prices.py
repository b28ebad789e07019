"""Rewrites the table of list prices from the installed genai-prices: python -m tests.refresh_prices"""

from datetime import UTC, datetime

import msgspec
from genai_prices.data import providers

from bot.providers.prices import TABLE, Price, Rates, table_key

NAMES = {"aws": "amazon-bedrock", "moonshotai": "moonshot"}
NAMES |= {name: name for name in ("anthropic", "openai", "google", "deepseek", "zai", "minimax")}
FAMILIES = {"aws": ("global.anthropic", "regional.anthropic"), "google": "gemini", "openai": ("gpt-", "o")}
NOT_CHAT = ("audio", "embedding", "image", "live", "realtime", "transcribe", "tts")


def rate_at(price, tokens):
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tokens > tier.start]
    return float(reached[-1] if reached else getattr(price, "base", price))


def rates(prices):
    fresh, write = prices.input_mtok, prices.cache_write_mtok or prices.input_mtok
    columns = (fresh, prices.output_mtok, prices.cache_read_mtok or fresh, write, prices.cache_write_1h_mtok or write)
    starts = {0, *(tier.start + 1 for column in columns for tier in getattr(column, "tiers", ()))}
    return tuple(Rates(start, *(rate_at(column, start) for column in columns)) for start in sorted(starts))


def extract():
    noon = datetime.now(UTC).replace(hour=12)  # outside DeepSeek's peak hours
    for provider in (provider for provider in providers if provider.id in NAMES):
        for model in provider.models:
            usual = model.get_prices(noon)
            wanted = model.id.startswith(FAMILIES.get(provider.id, "")) and not any(w in model.id for w in NOT_CHAT)
            if wanted and usual.input_mtok and usual.output_mtok:
                speed = {"service_tier": "priority"} if provider.id == "openai" else {"speed": "fast"}
                standard, fast = rates(usual), rates(model.get_prices(noon, speed))
                yield table_key(NAMES[provider.id], model.id), Price(standard, () if fast == standard else fast)


if __name__ == "__main__":
    table = dict(reversed(list(extract())))  # a model's plain id comes before its dated ones, and wins
    rows = (f'"{key}": {msgspec.json.encode(price).decode()}' for key, price in sorted(table.items()))
    TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
