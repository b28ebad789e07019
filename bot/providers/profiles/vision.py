"""Which models take pictures. A model is known by its id, whichever provider or proxy serves it."""

import re

SEES = re.compile(
    r"claude-(?!2|instant)|gemini-(?!1\.0|embedding)|gemma-?(?:3(?!n|:1b|-1b|:270m)|[4-9])"
    r"|gpt-(?:4o|4\.[1-9]|4-turbo|[5-9])(?!.*(?:-spark|-audio))|(?:^|/)o(?:[13](?!-mini)|4)\b"
    r"|kimi-k(?:2\.[5-9]|[3-9])|^k[3-9]\b|kimi-for-coding|minimax-m[3-9]|glm-[\d.]+v|glm-5\.[3-9]-flash|deepseek-flash"
    r"|nova-(?:2-)?(?:lite|pro|premier)|llama-?4|grok-[4-9]|pixtral|llava|vision|[-\d]vl\b"
)


def sees_pictures(model_id: str) -> bool:
    return bool(SEES.search(model_id.lower()))
