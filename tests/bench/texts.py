"""Seeded text that does not repeat: prose, Markdown, code and other scripts than Latin."""

import itertools
import random
import string

ALPHABETS = (
    "абвгдежзиклмнопрстуя",
    "αβγδεζηθικλμνοπρστ",
    "ابتثجحدرسعفقلمنهوي",
    "कखगचजतदनपमरलसािीे",
    "的一是了我不人在他有这上们来のにはをた",
)
VOCABULARY = 20_000
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))


class Texts:
    def __init__(self):
        self._chance = random.Random(1)
        self.vocabulary = [self._word(string.ascii_lowercase) for _ in range(VOCABULARY)]

    def words(self, count):
        return " ".join(self._chance.choices(self.vocabulary, cum_weights=ZIPF, k=count))

    def line(self, length):
        """What a person types."""
        return self._filled(length, [self._sentence] * 3 + [self._foreign], " ")[:length]

    def document(self, length):
        """What a model writes. The last block is cut short with prose, so that no fence stays open."""
        kinds = [self._prose] * 4 + [self._styled, self._list] * 2 + [self._foreign, self._code, self._table]
        blocks = self._filled(length, kinds, "\0").split("\0")[:-1]
        text = "".join(f"{block}\n\n" for block in blocks)[:length]
        return text + self.line(length - len(text))

    def _filled(self, length, kinds, between):
        parts = []
        while length > 0:
            parts.append(self._chance.choice(kinds)())
            length -= len(parts[-1]) + len(between)
        return between.join(parts)

    def _some(self, least, most):
        return range(self._chance.randint(least, most))

    def _word(self, letters):
        return "".join(self._chance.choices(letters, k=self._chance.randint(2, 9)))

    def _sentence(self):
        clauses = (self.words(self._chance.randint(2, 8)) for _ in self._some(1, 3))
        return ", ".join(clauses).capitalize() + self._chance.choice("....?!")

    def _prose(self):
        return " ".join(self._sentence() for _ in self._some(1, 4))

    def _foreign(self):
        letters = self._chance.choice(ALPHABETS)
        return " ".join(self._word(letters) for _ in self._some(4, 30)) + self._chance.choice([".", " 🙂", " 👩‍🔬"])

    def _span(self):
        shapes = ("**{}**", "*{}*", "`{}`", "~~{}~~", "[{}](https://example.org/a_b)", "({} < 3 & 4)", "{}", "{}")
        return f"{self.words(3)} {self._chance.choice(shapes).format(self.words(2))}"

    def _styled(self):
        opening = self._chance.choice(["", "", "> ", f"## {self.words(3)}\n\n"])
        return opening + " ".join(self._span() for _ in self._some(2, 6))

    def _list(self):
        marks = self._chance.choice([["- "], ["1. "], ["- ", "  - "]])
        return "\n".join(marks[at % len(marks)] + self._span() for at in self._some(2, 7))

    def _code(self):
        shapes = ("def {}_{}(*{}):", "    {} = {}[{!r}] * 2", "    if {} < {}:  # {}", "        return {}.{}(`{}`)")
        lines = (self._chance.choice(shapes).format(*self.words(3).split()) for _ in self._some(2, 20))
        return "\n".join(["```python", *lines, "```"])

    def _table(self):
        rows = [f"| {' | '.join(self.words(3).split())} |" for _ in self._some(3, 7)]
        return "\n".join([rows[0], "|---|---|--:|", *rows[1:]])
