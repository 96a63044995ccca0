"""Columns of text that stand for numbers: amounts of money, dates and durations."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from causalshift.data.readers.numerals import MARKS, parse

# A column has a form if so much of what is filled in fits it.
FITS = 0.9
# A rarer category has no feature of its own.
FEWEST_ROWS = 5
# A form is one of these, an amount with its decimal mark, or a date's pattern.
NUMBER, AMOUNT, DURATION, ISO = "number", "amount", "duration", "ISO8601"
# Beside 1:02:10, 59:30 is minutes and seconds.
STOPWATCH = "duration with mm:ss"
_CURRENCY = re.compile(r"\s*(?:[a-z]{0,2}\$|[€£¥₹₩₽₺₪]|\b(?:usd|eur|gbp|chf|jpy|inr|cny|cad|aud)\b)\s*", re.IGNORECASE)
_ISO_DATE = r"\d{4}-\d\d(-\d\d([ T].*)?)?"
SAMPLE = 200


def numbers_in(cells: Sequence[str] | pd.Series) -> np.ndarray:
    """Of plain cells, with NaN for a gap or a word."""
    values = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").to_numpy(float)
    return np.where(np.abs(values) < 1e100, values, np.nan)


def is_date(form: str) -> bool:
    return form == ISO or "%" in form


def measured(cells: Sequence[str] | pd.Series, form: str) -> np.ndarray:
    """[n], with NaN for what does not fit. Dates and durations are in days."""
    if form == NUMBER:
        return numbers_in(cells)
    places, distinct = pd.factorize(pd.Series(cells, dtype=object))
    texts = pd.Series(distinct, dtype=str).str.upper()
    if is_date(form):
        values = _days(texts, form)
    elif form in (DURATION, STOPWATCH):
        values = _durations(texts, form == STOPWATCH)
    else:
        values = _amounts(texts, form.split()[1])
    return values[places]


def forms_of(cells: Sequence[str] | pd.Series) -> list[str]:
    """The form that fits best, if any does. There are two where nothing tells the day from the month."""
    cells = pd.Series(cells, dtype=object)
    if (filled := cells[cells != ""]).empty:
        return []
    if np.isfinite(numbers_in(filled)).mean() >= FITS:
        return [NUMBER]
    sample = filled.iloc[np.random.default_rng(0).permutation(len(filled))[:SAMPLE]]
    likely = [form for form in dict.fromkeys(_guesses(sample)) if np.isfinite(measured(sample, form)).mean() > 0.5]
    values = {form: measured(filled, form) for form in likely}
    fits = {form: np.isfinite(each).mean() for form, each in values.items()}
    best = [form for form in likely if fits[form] >= max(FITS, *fits.values())]
    if len(best) > 1 and best[0].startswith(AMOUNT):
        if sample.str.match(r"[-(]?[$£]").any():
            return [f"{AMOUNT} point"]
        # Money seldom has three decimals, so those are thousands.
        return [max(best, key=lambda form: np.nansum(np.abs(values[form])))]
    return [form for form in best if form == best[0] or not np.allclose(values[form], values[best[0]], equal_nan=True)]


def in_plain_words(values: np.ndarray, form: str) -> list[str]:
    """Measured values as plain numbers, or as dates that start with the year."""
    if not is_date(form):
        return [f"{value:.15g}" if np.isfinite(value) else "" for value in values]
    dates = pd.Series(pd.to_datetime(np.round(values * 86400), unit="s"))
    return dates.astype(str).where(dates.notna(), "").tolist()


def _guesses(sample: pd.Series) -> Iterator[str]:
    if len({sign.strip().lower() for cell in sample for sign in _CURRENCY.findall(cell)}) == 1:
        yield from (f"{AMOUNT} {mark}" for mark in MARKS)
    for cell in sample.iloc[:10].str.upper():
        if re.fullmatch(_ISO_DATE, cell):
            yield ISO
        elif len(cell) <= 40:
            yield from _date_patterns(cell)
    yield STOPWATCH if sample.str.fullmatch(r"\d+:\d\d:\d\d").any() else DURATION


def _date_patterns(cell: str) -> Iterator[str]:
    """pandas guesses none for a year of two digits, so it is shown a longer one."""
    longer = re.sub(r"^(\d\d?([-/.])\w{1,3}\2)(\d\d)\b", r"\g<1>20\3", cell)
    for day_first in (False, True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pattern = guess_datetime_format(longer.title(), dayfirst=day_first) or ""
        if "%Y" in pattern and re.search("%[mbB]", pattern) and not re.match("%Y.?%d", pattern):
            yield pattern if longer == cell else pattern.replace("%Y", "%y")


def _days(texts: pd.Series, pattern: str) -> np.ndarray:
    """A date that starts with the year is read whatever the pattern."""

    def under(texts: pd.Series, pattern: str) -> np.ndarray:
        dates = pd.to_datetime(texts, format=pattern, errors="coerce", utc=True).dt.as_unit("s")
        return np.where(dates.isna(), np.nan, dates.dt.tz_localize(None).to_numpy().view("i8") / 86400)

    iso = under(texts.where(texts.str.fullmatch(_ISO_DATE)), ISO)
    return iso if pattern == ISO else np.where(np.isnan(iso), under(texts, pattern), iso)


def _durations(texts: pd.Series, minutes_first: bool) -> np.ndarray:
    spans = texts.mask(texts.str.fullmatch(r"\d+:\d\d"), "0:" + texts if minutes_first else texts + ":00")
    spans = spans.where(spans.str.match(r"P\d|PT\d"), spans.str.lower())
    # pandas would take a bare number for nanoseconds.
    spans = spans.where(spans.str.match(r"P\d|PT\d|-?\d+(\.\d+)?( ?[a-z]|:)"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return (pd.to_timedelta(spans, errors="coerce").dt.total_seconds() / 86400).to_numpy(float)


def _amounts(texts: pd.Series, mark: str) -> np.ndarray:
    """Accountants put a debt in brackets. A cell with no sign of a currency is a plain number already."""
    bare = texts.map(lambda cell: _CURRENCY.sub("", cell)).astype(str)
    values = parse(bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True), mark)[0]
    plain = numbers_in(texts)
    return np.where(np.isnan(plain), values, plain)
