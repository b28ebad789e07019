"""A bubble in colour."""

from dataclasses import replace

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.text import Text

from adapters.terminal.text import harmless, plain_text
from bot.core.messages import Bubble, BubbleKind

# rich's own parser takes `List<String>` for HTML, and drops it.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
STYLES = {BubbleKind.THINKING: "dim italic", BubbleKind.TOOL: "dim", BubbleKind.NOTICE: "cyan"}


def styled(bubble: Bubble) -> RenderableType:
    if bubble.kind is not BubbleKind.ANSWER:
        return Text(plain_text(bubble), STYLES[bubble.kind])
    # Without hyperlinks the address is printed, so a link cannot pose as another.
    answer = Markdown("", hyperlinks=False)
    answer.parsed = PARSER.parse(harmless(bubble.text))
    for token in (child for block in answer.parsed for child in block.children or ()):
        token.content = harmless(token.content)  # the parser has decoded `&#…;`
        if token.type == "softbreak":
            token.type = "hardbreak"
    rest = plain_text(replace(bubble, text=""))
    return Group(answer, Text(rest)) if rest else answer
