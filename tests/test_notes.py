from leastwise.notes import Cited, Note, merged

MISSING = "Column {column}: read as missing: {rows}."


def test_notes_of_one_kind_and_column_add_up_and_others_stay_apart():
    def missing(column, *lines):
        places = tuple(f"line {line}" for line in lines)
        return Note(MISSING, column, rows=Cited(len(lines), places, ("?",) * len(lines)))

    notes = merged(
        [missing("sales 2019", 2, 5), missing("sales 2020", 3), missing("sales 2019", 8, 9)]
    )
    first = "'?' (line 2), '?' (line 5), '?' (line 8) and 1 more"
    assert list(map(str, notes)) == [
        f"Column 'sales 2019': read as missing: {first}.",
        "Column 'sales 2020': read as missing: '?' (line 3).",
    ]


def test_users_text_is_never_read_as_a_format():
    note = Note(
        "{column} has {names:quoted} in {count:count row}.", "{0}", names=("{x!r}", "b"), count=1
    )
    assert str(note) == "'{0}' has '{x!r}' and 'b' in 1 row."
