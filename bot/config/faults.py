"""Says what is wrong with a configuration. It never repeats a value, which could be a secret."""

import re


def syntax_fault(text: str, message: str) -> str:
    near = re.search(r"near (\d+)", message)
    before = text[: max(int(near[1]) - 1, 0)] if near else text
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"line {line}, column {column}: this is not JSON5."
