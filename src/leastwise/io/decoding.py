"""Bytes as text."""

import re
from dataclasses import dataclass, replace

from leastwise.errors import InputError
from leastwise.io.plan import ColumnPlan
from leastwise.io.table import ReadOptions, Table
from leastwise.notes import Note

_UNICODE = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"
# What Windows saves in Western and Central Europe, in Cyrillic, Greek, Turkish, Hebrew and Arabic,
# and in Japanese, Chinese and Korean. Rarer pages would mostly claim files that are in these.
_CODE_PAGES = *(f"cp125{k}" for k in (2, 0, 1, 3, 4, 5, 6)), "cp932", "gb18030", "cp949"
_GUESSED = (
    "Read the text as {encodings:listed}, which gives {word:quoted}; if that is wrong, pass "
    "--encoding."
)
_NOT_TEXT = (
    "{source} is not text in a known encoding, nor a table in a known format. If it is text, name "
    "its encoding with --encoding."
)


@dataclass(frozen=True)
class Text:
    """Decoded `content`, its `encoding`, and whether that is a code page that was `guessed`."""

    content: str
    encoding: str
    guessed: bool

    @property
    def is_utf8(self) -> bool:
        return self.encoding.lower().replace("_", "-") in ("ascii", "utf-8", "utf8", "utf-8-sig")

    def noted(self, table: Table) -> Table:
        if not self.guessed or not (found := re.search(r"[^\0-~]\w*", self.content)):
            return table
        lead = re.split(r"\W", self.content[max(found.start() - 20, 0) : found.start()])[-1]
        note = Note(_GUESSED, encodings=(self.encoding,), word=lead + found[0])
        return replace(table.noting(note), encoding=self.encoding)


def decode(data: bytes, source: str, options: ReadOptions, like: ColumnPlan | None) -> Text:
    """A later file is in Unicode, or else in any code page that the training file had."""
    pages = (like.encoding,) if like and like.encoding else _CODE_PAGES
    encoding = options.encoding or _detected(data, (*_UNICODE, *pages))
    try:
        content = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        if options.encoding:
            raise InputError(f"--encoding does not fit {source}: {error}.") from error
        raise InputError(_NOT_TEXT.format(source=source)) from error
    if "\0" in content[:4] or content[:1000].count("\0") > min(len(content), 1000) / 3:
        raise InputError(_NOT_TEXT.format(source=source))
    return Text(content, encoding, not options.encoding and encoding not in _UNICODE)


def _detected(data: bytes, encodings: tuple[str, ...]) -> str:
    """Text with control characters looks like no text at all, and is taken for UTF-8."""
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=encodings,
        no_match_encoding=None,
    )
    return found["encoding"] or "utf-8"
