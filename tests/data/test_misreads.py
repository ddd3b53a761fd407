"""Tables that can be misread without a sign, and how the sweeps of 0.1.0, which did, go on reading them."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from forestlab.data.loading import load, read_features, reload
from forestlab.errors import ForestlabError
from forestlab.profile import ReadOptions
from tests.data.tables import assert_same, column, customers, notices, values

MEASURED = [f"{0.5 + n / 4}" for n in range(19)]  # 0.5 to 5


def book(rows, merge=(), formats=()):
    made, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        made.active.append(row)
    for cells in merge:
        made.active.merge_cells(cells)
    for cell, spelling in formats:
        made.active[cell].number_format = spelling
    made.save(file)
    return file.getvalue()


@pytest.fixture
def again(write):
    """The features of new rows, for a sweep of today or one of 0.1.0."""

    def again(dataset, content, legacy=False):
        return read_features(write(content, "new"), dataset.profile.model_copy(update={"legacy": legacy}))[0]

    return again


def test_an_index_saved_in_parquet_is_no_feature(read, again):
    frame = customers().sort_values("churn").reset_index(drop=True).sample(frac=1, random_state=0)
    dataset = read(frame.to_parquet())
    assert_same(dataset, load(frame, target="churn"))
    assert column(dataset, "column_6").reason == "the index that pandas saved"
    np.testing.assert_array_equal(again(dataset, frame.to_csv(index=False)), dataset.X)
    kept = read(frame.to_parquet(), keep=("column_6",))
    assert again(kept, frame.to_parquet())[:, -1].tolist() == frame.index.tolist()


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("ID,Cycle?,Gender,Age?\n,Response,Response,", ["ID", "Cycle?", "Gender", "Age?"]),
        ("ID,Cycle?,Gender,Age?\n,Respuesta,Respuesta,", ["ID", "Cycle?", "Gender", "Age?"]),
        ("ID,Cycle?,Gender,\n,Yes,Response,Open-Ended Response", ["ID", "Cycle?", "Gender", "Open-Ended Response"]),
    ],
)
def test_the_second_header_of_a_survey(read, again, header, names):
    rows = "".join(f"{7000 + n * n},{['Yes', 'No'][n % 2]},{'FMM'[n % 3]},{20 + n % 7}\n" for n in range(30))
    dataset = read(f"{header}\n{rows}", "Gender")
    assert ([each.name for each in dataset.profile.columns], dataset.profile.classes) == (names, ("F", "M"))
    assert "line 2" in notices(dataset, "skipped_rows")[0].message
    np.testing.assert_array_equal(again(dataset, f"{header}\n{rows}"), dataset.X)


def test_response_can_be_an_answer(read):
    assert read("dose,arm,churn\n,a,Response\n" + "1,a,None\n2,b,Response\n" * 9).profile.rows == 19


def test_a_row_called_total_must_add_up(read, again):
    table = "brand,litres,churn\n" + "Shell,10.2,a\nEsso,20.3,b\n" * 3
    brand, total = read(table + "Total,17,a\n"), read(table + "Total,92,a\n")
    assert (brand.profile.rows, notices(brand, "skipped_rows")) == (7, [])
    assert total.profile.rows == 6 and "'Total'" in notices(total, "skipped_rows")[0].message
    assert [len(again(total, table + "Total,17,a\n", legacy)) for legacy in (False, True)] == [7, 6]


@pytest.mark.parametrize("line", ["Source: a survey", "city,joined,age,spent,churn", "Köln,2023-01-01,30,1,"])
def test_every_row_that_is_left_out_gets_a_notice(read, text, line):
    dataset = read(f"{text}{line}\n")
    for each in (dataset, reload(dataset, options=ReadOptions(drop=("age",)))):
        assert len(notices(each, "skipped_rows") + notices(each, "dropped_rows")) == 1


def test_a_merged_label_belongs_to_each_of_its_rows(read, again):
    rows = [["team", "n", "churn"], *([None if n % 10 else f"t{n}", n % 7, "ab"[n % 2]] for n in range(20))]
    content = book(rows, merge=["A2:A11", "A12:A21"])
    dataset = read(content)
    assert values(dataset, "team") == ["t0"] * 10 + ["t10"] * 10
    assert [np.isnan(again(dataset, content, legacy)).sum() for legacy in (False, True)] == [0, 18]


def test_formulas_with_no_value_are_named_as_the_cause(read):
    content = book([["n", "twice", "none", "churn"], *([n % 7, "=A2*2", None, "ab"[n % 2]] for n in range(20))])
    dataset = read(content)
    assert [column(dataset, name).reason for name in ("twice", "none")] == ["formulas with no saved value", "empty"]
    assert "save it" in notices(dataset, "uncalculated")[0].message
    with pytest.raises(ForestlabError, match="'twice' holds formulas with no saved value"):
        read(content, "twice")


@pytest.mark.parametrize("days", [-1e300, 1e10])
def test_a_duration_out_of_range_is_refused(read, days):
    with pytest.raises(ForestlabError, match="duration far out of range"):
        read(book([["took", "churn"], [days, "a"], [1, "b"]], formats=[("A2", "[h]:mm:ss")]))


@pytest.mark.parametrize(("low", "high"), [("<0.5", ">5"), ("≤ 0.5", "5+")])
def test_limits_belong_at_the_ends(read_cells, again, low, high):
    cells = [low, high, *MEASURED] + [low] * 60
    for dataset in (read_cells(cells), read_cells(cells, target="v")):
        below, above, *rest = values(dataset, "v")
        assert 0.499 < below < min(rest[:19]) and max(rest) < above < 5.001 and len(rest) == 79
        assert repr(low) in notices(dataset, "limits")[0].message
    plain = read_cells(MEASURED)
    np.testing.assert_array_equal(again(plain, f"plain,v\n,{low}\n1,{high}\n")[:, 1], read_cells(cells).X[:2, 1])
    assert np.isnan(again(plain, f"plain,v\n1,{low}\n1,{high}\n1,2\n", legacy=True)[:2, 1]).all()


@pytest.mark.parametrize(
    "bands", [("0", "5+", "100+", "1,000+", "50,000+"), ("500+", "10K+", "1M+"), ("<5", "<20", "<100", "100+")]
)
def test_open_bands_are_ordered_by_their_numbers(read_cells, bands):
    found = column(read_cells(sorted(bands) * 5), "v")
    assert (found.levels, found.ordered) == (bands, True)


@pytest.mark.parametrize(
    ("others", "options", "is_label"),
    [
        (["EU", "AS"], {}, True),
        (["EU", "AS", "as."], {}, True),
        (["EMEA", "APAC"], {}, True),
        (["Europe", "Asia"], {"keep": ("V",)}, True),
        (["Europe", "Asia"], {}, False),
        (["SI", "NO"], {}, False),
        (["EU", "AS"], {"na": ("NA",)}, False),
        (["1", "2"], {"keep": ("v",)}, False),
    ],
)
def test_na_as_a_label(read_cells, again, others, options, is_label):
    cells = ["NA", *others] * 5
    target, feature = read_cells(cells, target="v", **options), read_cells(cells, **options)
    assert ("NA" in target.profile.classes, target.profile.rows) == (is_label, len(cells) - 5 * (not is_label))
    assert bool(notices(target, "na_label")) == is_label
    assert np.isnan(again(feature, "plain,v\n1,NA\n")[0, 1]) != is_label


def test_na_is_a_label_in_a_frame_but_not_among_numbers():
    frame = pd.DataFrame({"n": ["1", "NA", "2", "3"], "y": ["NA", "Asia", None, "NA"]})
    dataset = load(frame, target="y")
    assert (values(dataset, "y"), values(dataset, "n")) == (["NA", "Asia", "NA"], [1, None, 3])


@pytest.mark.parametrize(("mean", "most"), [(6, 15), (1.5, 7)])
def test_counts_are_amounts(read_cells, mean, most):
    counts = [*range(most + 1), *np.random.default_rng(0).poisson(mean, 300).clip(max=most)]
    assert read_cells(counts, target="v").profile.task == "regression"
    assert read_cells(counts, name="class", target="class").profile.task == "classification"


def test_a_numbering_in_brackets_is_not_negative(read_cells, again):
    cells = ["(1)", "(2)", "(10)"] * 4
    dataset = read_cells(cells)
    assert values(dataset, "v")[:3] == [1, 2, 10]
    assert again(dataset, "plain,v\n1,(3)\n1,4\n")[:, 1].tolist() == [3, 4]
    assert read_cells(cells, target="v").profile.classes == ("(1)", "(2)", "(10)")
    assert again(read_cells(["(1)", "2"] * 4), "plain,v\n1,(3)\n")[0, 1] == -3


def test_hexadecimal_codes_are_labels(read_cells, again):
    assert values(read_cells(["0xFFFFFFFFFFFFFFFF", "0x1F"] * 4), "v")[:2] == ["0xFFFFFFFFFFFFFFFF", "0x1F"]
    numbers = read_cells([*map(str, range(500)), "0xFFFFFFFFFFFFFFFF"], keep=("v",))
    assert values(numbers, "v")[-1] is None
    assert again(numbers, "plain,v\n1.5,0x1F\n", legacy=True)[0, 1] == 31


def test_an_escaped_quote_changes_only_its_own_cell(read):
    dataset = read('t,churn\n"say \\"hi\\"",a\n"C:\\dir\\",b\n5\\"x,a\n"a \\""b""",b\n', keep=("t",))
    assert values(dataset, "t") == ['say "hi"', "C:\\dir\\", '5\\"x', 'a \\"b"']


def test_a_profile_prints_as_a_report(clean):
    lines = str(clean.profile).splitlines()
    assert lines[0] == "table · 60 rows · 4 features · classification of churn"
    assert any(line.split()[:2] == ["city", "categorical"] and "'Köln'" in line for line in lines)
