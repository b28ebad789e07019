"""Turns a page's HTML into text for a model, in linear time: `html.parser` is quadratic on unclosed tags."""

import re
from collections.abc import Iterator
from html import unescape
from urllib.parse import urljoin

# Once begun, each alternative matches, if need be up to the end of the page. So nothing is scanned twice.
MARKUP = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)
        |[!?][^>]*+>?
        |(?P<hidden>script|style|template|noscript|svg)(?=[\s>])[^>]*+(?:(?<=/)>|.*?(?:</(?P=hidden)\s*+>|\Z))
        |(?P<slash>/?)(?P<name>[a-z][^\s/>]*+)(?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)>?)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
HREF = re.compile(r"""\shref\s*+=\s*+["']?([^\s"'#][^\s"']{0,300}+)(?![^\s"'])""", re.IGNORECASE)
SPACES = re.compile(r"\s+")
LONGEST_BASE = 300  # it is repeated in every relative link

PARAGRAPHS = "title p pre blockquote table ul ol dl hr section article header footer nav main aside figure form"
HEADINGS = {f"h{level}": level for level in range(1, 7)}
BREAKS = {
    **dict.fromkeys(("br", "div", "tr", "li", "dt", "dd", "option", "caption", "summary"), 1),
    **dict.fromkeys((*PARAGRAPHS.split(), *HEADINGS), 2),
}
MARKS = {"li": "- ", "td": "| ", "th": "| ", **{name: "#" * level + " " for name, level in HEADINGS.items()}}


def readable(page: str, url: str) -> str:
    """Headings, list items and table cells keep a mark, and links their target."""
    out: list[str] = []
    breaks, mark, link, link_at, verbatim = 0, "", "", 0, False
    for text, tag in _pieces(page):
        if not verbatim:
            text = SPACES.sub(" ", text)
            if breaks or mark or not out or out[-1].endswith(" "):
                text = text.lstrip()
        if text:
            out.append(("\n" * breaks or (" " if mark else "")) + mark + unescape(text))
            breaks, mark = 0, ""
        if not tag or not (name := (tag["name"] or "").lower()):
            continue
        opens = not tag["slash"]
        breaks = max(breaks, BREAKS.get(name, 0))
        if name in MARKS:
            mark = MARKS[name] if opens else ""
        elif name == "pre":
            verbatim = opens
        elif name == "a":
            if link and len(out) > link_at and (target := _target(link, url)):
                out.append(f" ({target})")
            href = HREF.search(tag["attributes"])
            link, link_at = href[1] if href else "", len(out)
    return "".join(out).strip()


def _pieces(page: str) -> Iterator[tuple[str, re.Match[str] | None]]:
    done = 0
    for tag in MARKUP.finditer(page):
        yield page[done : tag.start()], tag
        done = tag.end()
    yield page[done:], None


def _target(href: str, base: str) -> str:
    try:
        target = urljoin(base[:LONGEST_BASE], unescape(href))
    except ValueError:
        return ""
    return target if target.startswith(("http://", "https://")) else ""
