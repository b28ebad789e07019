import sys

# python-telegram-bot imports httpx, which would load its optional command line, and rich and pygments with it.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
