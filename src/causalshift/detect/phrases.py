"""Candidates from texts: the words, phrases, markup and boilerplate that go most with the class."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from causalshift.core.attribute import MIN_GROUP, Attribute
from causalshift.core.dataset import Dataset
from causalshift.detect.candidate import Candidate
from causalshift.mitigate.additive import indicator

MAX_WORDS, MAX_MARKUP = 30, 15
# Phrases are chosen from the start and the end of so many texts, among those in one text in a hundred.
MAX_TEXTS, MAX_LETTERS, MIN_SHARE = 10_000, 1500, 0.01
# Two phrases are one if so many of the texts that hold either hold both.
OVERLAP = 0.7
# The scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = re.compile(rf"[#@]?{_LETTER}+(?:['’]{_LETTER}+)?")
_RUN = re.compile(f"[{_UNSPACED}]+")
_MARKUP = re.compile(
    r"""(?<![\w-])[A-Z][A-Za-z]+(?:-[A-Za-z]+)+:(?=\s)   # a header's name, such as Reply-To:
    | ^[A-Z][a-z]+:(?=[ ])
    | </?[A-Za-z][A-Za-z0-9]*(?=[\s/>]) | &\#?\w{2,6};
    | https?:// | (?<=//)[\w-]+(?:\.[\w-]+)+ | (?<=\w)@[\w-]+(?:\.[\w-]+)+
    | \([A-Z][A-Za-z]+\) | \[[A-Za-z][\w ]{1,20}\]      # a source's tag, such as (Reuters)
    """,
    re.MULTILINE | re.VERBOSE,
)
_HEADER = re.compile(r"[A-Z][\w-]+: \S")
_BREAK = re.compile(r"\n|(?<=[.!?]) |(?<=[。！？])")


def pattern_of(phrase: str) -> re.Pattern[str]:
    """It matches whole words in any letter case, with any spaces between them."""
    body = r"\s+".join(map(re.escape, phrase.split()))
    start = rf"(?<!{_LETTER}|#)" if re.match(_LETTER, phrase) else ""
    end = rf"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.compile(start + body + end, re.IGNORECASE)


def phrase_candidates(data: Dataset, asked: Sequence[str] = ()) -> list[Candidate]:
    """Markup comes first, and stands for the words inside it. Those `asked` for are tested wherever they occur."""
    if not len(data.texts):
        return []
    rows = data.sample(MAX_TEXTS)
    rows = rows[~pd.Series(data.groups[rows]).duplicated().to_numpy()]
    texts = [_ends(data.texts[row]) for row in rows]
    markup = list(_most_tied(texts, data.labels[rows], _markup, MAX_MARKUP, []))
    words = list(_most_tied(texts, data.labels[rows], _words, MAX_WORDS, [held for _, held in markup]))
    recorded = dict.fromkeys(phrase for phrase, _ in markup)
    phrases = {each.casefold(): each for each in (*asked, *recorded, *(phrase for phrase, _ in words))}
    phrases |= {each.casefold(): each for each in recorded}
    folded = [text.casefold() for text in data.texts]
    found = [_candidate(each, each in recorded, data.texts, folded) for each in phrases.values() if each.strip()]
    return [each for each in found if each.attribute.codes.any()]


def holding(phrase: str, texts: Sequence[str], folded: Sequence[str]) -> np.ndarray:
    """[n]: 1 for a text that holds the phrase. `folded` are the texts with their case folded."""
    longest, pattern = max(phrase.casefold().split(), key=len), pattern_of(phrase)
    held = [longest in plain and bool(pattern.search(text)) for text, plain in zip(texts, folded, strict=True)]
    return np.array(held, int)


def _candidate(phrase: str, recorded: bool, texts: Sequence[str], folded: Sequence[str]) -> Candidate:
    about = "markup or boilerplate in the texts" if recorded else "a phrase" if " " in phrase else "a word"
    attribute, values = Attribute(holding(phrase, texts, folded), 2), (f'no "{phrase}"', f'"{phrase}"')
    plain = Candidate(phrase, "phrase", about, attribute, values, phrase=phrase)
    return replace(plain, reason="provenance", recorded=True) if recorded else plain


def _ends(text: str) -> str:
    return text if len(text) <= 2 * MAX_LETTERS else f"{text[:MAX_LETTERS]}\n{text[-MAX_LETTERS:]}"


def _words(text: str) -> Iterator[str]:
    """Words, and pairs of them with only a space between. With no spaces, runs of up to four letters stand in."""
    for run, length in product(_RUN.findall(text), (4, 3, 2, 1)):
        yield from (run[start : start + length] for start in range(len(run) - length + 1))
    text, before = text.lower(), None
    for word in _WORD.finditer(text):
        yield word[0]
        if before and text[before.end() : word.start()] == " ":
            yield f"{before[0]} {word[0]}"
        before = word


def _markup(text: str) -> Iterator[str]:
    """Tags, addresses and headers, and each line or sentence of a longer text, which is boilerplate if it recurs."""
    yield from _MARKUP.findall(text)
    parts = [part.strip() for part in _BREAK.split(text)]
    for part in parts if len(parts) > 1 else ():
        if len(part) <= 200 and (part.count(" ") >= 3 or _HEADER.match(part)):
            yield part


def _most_tied(
    texts: Sequence[str], labels: np.ndarray, split: Callable[[str], Iterable[str]], most: int, taken: list[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """By chi-squared, each with the texts [n] that hold it. None is in nearly the same texts as one already `taken`."""
    held = [dict.fromkeys(split(text)) for text in texts]
    codes, phrases = pd.factorize(np.array([phrase for own in held for phrase in own], object))
    rows = np.repeat(np.arange(len(texts)), [len(own) for own in held])
    totals = np.bincount(codes, minlength=len(phrases))
    common = np.flatnonzero((totals >= max(MIN_GROUP, MIN_SHARE * len(texts))) & (totals <= len(texts) - MIN_GROUP))
    if not len(common):
        return
    holds = sparse.csc_array((np.ones(len(codes)), (rows, codes)), shape=(len(texts), len(phrases)))[:, common]
    labels = np.unique(labels, return_inverse=True)[1]
    counts = (indicator(labels, int(labels.max()) + 1).T @ holds).toarray()
    shares = totals[common] / len(texts)
    expected = np.outer(np.bincount(labels), shares)
    ties = (np.square(counts - expected) / expected).sum(0) / (1 - shares)
    taken, wanted = list(taken), len(taken) + most
    for place in np.argsort(-ties, kind="stable")[: 4 * most]:
        own = holds[:, [place]].toarray()[:, 0] > 0
        if len(taken) < wanted and all((own & other).sum() < OVERLAP * (own | other).sum() for other in taken):
            taken.append(own)
            yield phrases[common[place]], own
