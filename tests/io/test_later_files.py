"""Reading with a plan: a row's encoding must not depend on the file around it."""

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from leastwise.columns.encoding import Encoder
from leastwise.columns.labelled import usable_rows
from leastwise.columns.roles import ColumnOverrides, plan_columns
from leastwise.errors import InputError
from leastwise.io.dataset import load_dataset
from leastwise.io.table import ReadOptions
from leastwise.model.flags import flag_text
from tests.support import read_table

HEADER = "id;zip;grade;rooms;day;cost;y\n"
ROWS = [
    "1;02134;1;1,5;01/02/2024;1.234;1\n",
    "2;10001;A;2;25/02/2024;2.000,5;2\n",
    "3;10001;B;1,5;03/03/2024;;3\n",
    "4;02134;B;;;7;4\n",
]


@pytest.fixture
def trained(read):
    table = read(HEADER + "".join(ROWS * 3))
    overrides = ColumnOverrides(categorical=("rooms",), identifiers=("id",))
    plan = plan_columns(table, "y", overrides)
    frame = usable_rows(table, plan)[0].frame
    encoder = Encoder.fit(frame, plan)
    return plan, encoder, encoder.transform(frame)


@pytest.mark.parametrize("row", range(4))
def test_a_row_alone_encodes_as_it_did_in_training(read, trained, row):
    plan, encoder, matrix = trained
    without_target = ROWS[row].rpartition(";")[0]
    for content in (HEADER.upper() + ROWS[row], ROWS[row]):
        frame = read(content, like=plan).frame
        np.testing.assert_array_equal(encoder.transform(frame), matrix[[row]])
    frame = read(HEADER.replace(";y", "") + without_target, like=plan).frame
    np.testing.assert_array_equal(encoder.transform(frame), matrix[[row]])


def test_a_frame_with_other_types_encodes_alike(trained):
    plan, encoder, matrix = trained
    row = {"cost ": 1234, "Day": 45323, "rooms": 1.5, "grade": 1.0, "zip": 2134, "extra": "x"}
    frame = read_table(pl.DataFrame([row]), like=plan).frame
    np.testing.assert_array_equal(encoder.transform(frame), matrix[:1])
    assert flag_text(encoder.doubts(frame), 1).to_list() == [""]


def test_rows_keep_their_count_and_identifiers_their_spelling(read, trained):
    content = HEADER + "007;;;;;;soon\n;;;;;;\n\nNA;;;3b;;;\n"
    table = read(content, like=trained[0])
    assert table.frame["id"].to_list() == ["007", None, "NA"]
    with pytest.raises(InputError, match=r"'soon' \(line 2"):
        usable_rows(table, trained[0])


def test_a_lone_column_keeps_its_gaps(read):
    plan = plan_columns(read("x,y\n1,2\n3,5\n"), "y")
    assert read('x\n\n1\n\n2\n""\n\n', like=plan).frame["x"].to_list() == [None, 1, None, 2, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("zip;grade;rooms;day\n1;A;1;\n", "lacks the column 'cost'"),
        (HEADER + "1;1;A;1;;ten;1\n", "'ten' .line 2"),
        (HEADER + "1;1;A;1;;5 kg;1\n", "no unit"),
        (HEADER + "1;1;A;1;02/25/2024;1;1\n1;1;A;1;01/02/2024;1;1\n", "order of the training"),
        ("1;2\n3;4\n", "no header and 2 columns"),
    ],
)
def test_refusals(read, trained, content, message):
    with pytest.raises(InputError, match=message):
        read(content, like=trained[0])


@pytest.mark.parametrize(("cells", "value"), [(("10", "30"), 25), (("0.1", "0.3"), 0.25)])
def test_a_per_cent_sign_takes_the_training_scale(read, cells, value):
    plan = plan_columns(read("x,y\n{},1\n{},2\n".format(*cells)), "y")
    assert read("x\n25%\n", like=plan).frame["x"][0] == value


def test_the_plan_remembers_words_for_missing(read):
    plan = plan_columns(read("x,y\n1,1\n-99,2\nlost,3\n4,4\n", missing=("-99", "lost")), "y")
    assert read("x\n-99.0\nlost\n2\n", like=plan).frame["x"].to_list() == [None, None, 2]


def test_every_form_of_separate_arrays_gives_one_frame(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 3)), rng.normal(size=8)
    savemat(tmp_path / "a.mat", {"in": x.T, "out": y[:, None], "other": 1.0})
    np.savez(tmp_path / "a.npz", X=x, y=y)
    np.save(tmp_path / "x.npy", x.astype(">f8"))
    np.savetxt(tmp_path / "x.txt", x.T, delimiter="\t ", newline="\t\r\n")
    np.savetxt(tmp_path / "y.txt", y)
    np.savetxt(tmp_path / "row.txt", y[None])
    forms = [
        ("x.txt", {"target_file": tmp_path / "y.txt"}),
        ("x.npy", {"target_file": tmp_path / "row.txt"}),
        ("a.mat", {"inputs": "in", "target": "out"}),
        ("a.npz", {"target": "y"}),
    ]
    first = load_dataset(tmp_path / "x.txt", target_file=tmp_path / "y.txt")
    plan = plan_columns(first.table, first.target)
    for name, keywords in forms:
        for like in (None, plan):
            dataset = load_dataset(tmp_path / name, like=like, **keywords)
            assert dataset.table.frame.columns == ["x1", "x2", "x3", dataset.target]
            np.testing.assert_array_equal(dataset.table.frame.to_numpy(), np.c_[x, y])
    for count in (1, 3, 4, 8):
        np.savetxt(tmp_path / "new.txt", x[:count].T)
        np.testing.assert_array_equal(read_table(tmp_path / "new.txt", like=plan).frame, x[:count])
    with pytest.raises(InputError, match=r"'in' \(3×8\).*--inputs"):
        load_dataset(tmp_path / "a.mat", target="out")


def test_shapes_that_do_not_settle_the_orientation():
    x = np.arange(9.0).reshape(3, 3)
    with pytest.raises(InputError, match="--samples"):
        load_dataset(x, target_file=np.ones(3))
    turned = load_dataset(x, target_file=np.ones(3), options=ReadOptions(samples="columns"))
    assert turned.table.frame["x1"].to_list() == [0, 1, 2]
    with pytest.raises(InputError, match="4 targets"):
        load_dataset(x, target_file=np.ones(4))


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("matlab", "stem", "part", "shape"),
    [
        ("count_data", "count_data", "train", (400, 10)),
        ("poly_data", "polydata_data", "samp", (50, 2)),
    ],
)
def test_both_forms_of_the_course_data(reference_data, matlab, stem, part, shape):
    folder = reference_data / "course"
    arrays = load_dataset(folder / f"{matlab}.mat", inputs=f"{part}x", target=f"{part}y")
    text = load_dataset(folder / f"{stem}_{part}x.txt", target_file=folder / f"{stem}_{part}y.txt")
    assert arrays.table.frame.shape == shape
    assert arrays.table.frame.equals(text.table.frame)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("training", ["1.5", "1,5", "1,000.5", "1.000,5", "7"])
def test_other_rows_never_change_the_value_of_a_number(read, training, separator):
    plan = plan_columns(read(f"x\tz\ty\n{training}\t1\t1\n2\t2\t2\n"), "y")

    def values(cell, *others):
        rows = [("x", "z"), (cell, "1"), *others]
        text = "".join(f'"{x}"{separator}"{z}"\n' for x, z in rows)
        try:
            return {read(text, like=plan).frame["x"][0]}
        except InputError as error:
            assert "--decimal" in str(error)  # noqa: PT017
            return set()

    for cell in "1.234", "1,234":
        alone = values(cell)
        for other in "0.5", "0,5", "2,000.5", "2.000,5", "3":
            for among in values(cell, (other, "1")), values(cell, ("1", other)):
                assert not alone or among <= alone
    text = f'x{separator}z\n"1.234"{separator}1\n"0,5"{separator}1\n'
    assert read(text, like=plan, decimal=",").frame["x"].to_list() == [1234, 0.5]


@pytest.mark.parametrize(
    ("training", "later", "proof", "value"),
    [
        ("x,z,y\n1.5,1,1\n2,2,2\n", "x;z\n1.234;1\n", "0,5;1\n", 1234),
        ("x;z;y\n1.000,5;1;1\n2;2;2\n", "x,z\n1.234,1\n", "0.5,1\n", 1.234),
    ],
)
def test_a_file_from_another_country_must_show_its_decimal_mark(
    read, training, later, proof, value
):
    plan = plan_columns(read(training), "y")
    with pytest.raises(InputError, match="--decimal"):
        read(later, like=plan)
    assert read(later + proof, like=plan).frame["x"][0] == value


def test_other_rows_never_change_the_value_of_a_date(read):
    plan = plan_columns(read("day,y\n2024-01-01,1\n2024-02-03,2\n"), "y")
    assert read("day\n01.02.2024\n", like=plan).frame["day"].dt.month()[0] == 2
    with pytest.raises(InputError, match="--month-first"):
        read("day\n01.02.2024\n02.25.2024\n", like=plan)


def test_a_bare_number_among_percentages_is_a_fraction_or_is_refused(read):
    plan = plan_columns(read("x,y\n5%,1\n12%,2\n"), "y")
    assert read("x\n0.07\n150%\n", like=plan).frame["x"].to_list() == [0.07, 1.5]
    with pytest.raises(InputError, match=r"'7' \(line 3\) could be a percentage"):
        read("x\n0.07\n7\n", like=plan)


def test_months_as_excel_writes_them(read):
    months = read("month,y\nNov-99,1\nDec-99,2\nJan-00,3\n").frame["month"]
    assert months.dt.strftime("%Y-%m-%d").to_list() == ["1999-11-01", "1999-12-01", "2000-01-01"]
