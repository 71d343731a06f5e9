"""--verify-diagnostics: hold what was reported against the text's `expected-error` comments."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_passes.errors import Error

_COMMENT = re.compile(r"//.*?\bexpected-(?=error|warning|remark|note)")
_EXPECTATION = re.compile(
    r"(?P<severity>error|warning|remark|note)(?P<regex>-re)?\s*"
    r"(?:@(?P<place>[+-]\d+|above|below|unknown))?\s*\{\{(?P<text>.*)\}\}\s*$"
)
_DIAGNOSTIC = re.compile(
    r"(?:(?P<at>.*?:(?P<line>\d+):\d+): )?"
    r"(?:(?P<severity>error|warning|remark): )?(?P<message>.*)",
    re.S,
)


class _Expectation(NamedTuple):
    written_at: int
    line: int | None
    severity: str
    text: str
    pattern: re.Pattern[str]


def mismatches(text: str, filename: str, diagnostics: Sequence[str]) -> list[str]:
    """Return an error for each diagnostic that `text` does not expect, and each that it misses."""
    unmet = list(_expectations(text.split("\n"), filename))
    errors = []
    for diagnostic in diagnostics:
        found = _DIAGNOSTIC.fullmatch(diagnostic)
        assert found is not None
        line = int(found["line"]) if found["line"] else None
        severity = found["severity"] or "error"
        for each in unmet:
            if (each.line, each.severity) == (line, severity) and each.pattern.search(
                found["message"]
            ):
                unmet.remove(each)
                break
        else:
            at = found["at"] or filename
            errors.append(f"{at}: error: unexpected {severity}: {found['message']}")
    return errors + [
        f'{filename}:{each.written_at}:1: error: expected {each.severity} "{each.text}" '
        "was not produced"
        for each in unmet
    ]


def _expectations(lines: Sequence[str], filename: str) -> Iterator[_Expectation]:
    comments = {n: found for n, line in enumerate(lines, 1) if (found := _COMMENT.search(line))}
    for number, comment in comments.items():
        found = _EXPECTATION.match(comment.string, comment.end())
        if found is None:
            raise Error(
                f"{filename}:{number}:1: error: write this as 'expected-error @+1 {{{{text}}}}'"
            )
        line: int | None = number
        match found["place"]:
            case "unknown":
                line = None
            case "above":
                line = next(n for n in range(number, -1, -1) if n not in comments)
            case "below":
                line = next(n for n in range(number, len(lines) + 2) if n not in comments)
            case str(distance):
                line = number + int(distance)
        try:
            pattern = _pattern(found["text"], has_regexes=bool(found["regex"]))
        except re.error as error:
            raise Error(f"{filename}:{number}:1: error: bad regular expression: {error}") from None
        yield _Expectation(number, line, found["severity"], found["text"], pattern)


def _pattern(text: str, has_regexes: bool) -> re.Pattern[str]:
    """In `expected-error-re`, what stands in double braces is a regular expression."""
    pieces = re.split(r"\{\{(.*?)\}\}", text) if has_regexes else [text]
    return re.compile(
        "".join(f"(?:{piece})" if i % 2 else re.escape(piece) for i, piece in enumerate(pieces))
    )
