import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.grading import deliverables
from scheduler.grading.deliverables import DeliverableError
from scheduler.grading.deno import Limits

LIMITS = Limits(step_seconds=1, total_seconds=1)


def scores(source, ids=("a", "b")):
    deliverables.check("score-table", 1, source, ids, LIMITS)
    return deliverables.predictions("score-table", source, dict.fromkeys(ids, ""), LIMITS).tolist()


@pytest.mark.parametrize(
    "source",
    [
        "id,score\na,1.250\nb,-2\n",
        "\ufeffScore , design\r\n-2,b\r\n1.25,a",
        "id\tscore\na\t1.250\nb\t-2e0\n",
        "note,id,score\nx,pool-1,n/a\ny,b,-2\nz,a,1.25\n",
    ],
)
def test_scores_come_in_the_order_of_the_held_out_designs(source):
    assert scores(source) == [1.25, -2]


def test_ids_stay_text_and_a_data_frames_index_is_not_taken_for_them():
    assert scores("id,score\n7,1\n007,2\n", ["007", "7"]) == [2, 1]
    assert scores(",id,score\n0,1,10\n1,0,20\n", ["0", "1"]) == [20, 10]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_any_finite_number_survives(numbers):
    rows = "".join(f"{row},{number!r}\n" for row, number in enumerate(numbers))
    assert scores(f"id,score\n{rows}", [str(row) for row in range(len(numbers))]) == numbers


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("id,score\na,1\n", "no score for 1 of the 2 held-out designs, such as 'b'"),
        ("id,score\n", "no score for 2 of the 2"),
        ("id,score\na,1\nb,2\na,3\n", "line 4: 'a' is scored twice"),
        ("id,score\na,1\nb,nan\n", "line 3, column 'score': 'nan' is not a number"),
        ("id,score\na,1e999\nb,1\n", "line 2.*not a number"),
        ("id,score\na,\nb,1\n", "line 2.*empty"),
        ("id;score\na;0,5\nb;1\n", "decimal"),
        ("id,guess\na,1\nb,2\n", "no column 'score'"),
        ("score\n1\n2\n", "no id column"),
        ("PK\x03\x04 not a workbook", "The score table"),
    ],
)
def test_a_faulty_table_is_told_where_and_shown_no_path_of_ours(source, message):
    with pytest.raises(DeliverableError, match=message) as refusal:
        scores(source)
    assert "scores.csv" not in str(refusal.value)


@given(st.text(alphabet='ab1.,;"\t\r\n -e', max_size=40))
def test_any_text_is_read_or_refused(body):
    try:
        assert len(scores(f"id,score\n{body}")) == 2
    except DeliverableError as refusal:
        assert str(refusal).startswith("The score table")
