"""Recognises a plain request to remember, which needs no help from the model."""

import re

LONGEST_REQUEST = 2000
_OPENINGS = (
    r"(?:remember|keep in mind|don['’]t forget)(?: that\b:?| this:|:|(?= (?:i|my|we|our)\b))(?! (?:time|day|when)\b)",
    r"merke? dir(?:,? dass\b|:)",
    r"(?:retiens|souviens-toi|recuerda|lembre-se(?: de)?|lembra)(?: que\b| qu['’]| ?:)",
    r"ricorda(?:ti)?(?: che\b|:)",
    r"(?:запомни(?:те)?|запам['’]ятай)(?:,? (?:что|що)\b|[:,])",
    r"zapamiętaj(?: sobie)?(?:,? że\b|:)",
    r"(?:şunu )?(?:hatırla(?:yın)?|unutma(?:yın)?):",
    r"[请請]?[记記]住[:：,，]?",
)
_POLITE = r"(?:(?:please|hey|hi|ok|okay|also|and|oh|btw|bitte|por favor|пожалуйста|proszę|lütfen)[,!]? ){0,3}"
_LEADING = re.compile(rf"{_POLITE}(?:{'|'.join(_OPENINGS)})\s*(?P<fact>.+?)(?:\n\n|\Z)", re.IGNORECASE | re.DOTALL)
_TRAILING = re.compile(rf"(?P<fact>.+)[.,;!] {_POLITE}remember (?:that|this)(?:,? please)?[.!]?\Z", re.IGNORECASE)
_ABOUT_ONESELF = re.compile(r"(?:i|my|we|our)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


def fact_asked(text: str) -> str:
    """Empty unless the message opens or closes with the request: in its middle, the words may be anyone's."""
    text = text[:LONGEST_REQUEST]
    if not (found := _LEADING.match(text) or _TRAILING.match(text)):
        return ""
    sentences = _SENTENCE_END.split(found["fact"].strip())
    end = next((at for at, sentence in enumerate(sentences) if sentence.endswith(("?", "？"))), None)
    # "Remember that film with the shark. What was its name?" asks nobody to keep anything.
    if end is not None and not _ABOUT_ONESELF.match(sentences[0]):
        return ""
    return " ".join(sentences[:end]).strip().rstrip(".!。")
