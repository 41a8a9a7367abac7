import pytest

from somlens.errors import InputError
from tests.files.samples import read, small_batches, values


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n3.112;2,5\n4.001;3\n", [3112, 4001]),
        ("a;b\n3.112;2.5\n4.001;3\n", [3.112, 4.001]),
        ("a;b\n3,112;0,125\n4,001;3\n", [3.112, 4.001]),
        ("a;b\n3.110;2\n635;3\n", [3110, 635]),
        ("a;b\n3.112;x\n1.000.000;y\n", [3112, 1e6]),
        ("a,b\n3.112,2\n4,3\n", [3.112, 4]),
        ('a,b\n"3,112",2\n4,3\n', [3112, 4]),
        ("a,b\n3.112,10.200.100.150\n4,10.200.100.151\n", [3.112, 4]),
        ("a\tb\n3.112\t2\n4.001\t3\n", [3.112, 4.001]),
        ("a;b;c\n3.112;2,5;01.02.2024\n7;3;v1.2\n", [3112, 7]),
    ],
)
def test_the_rest_of_the_file_settles_a_mark(tmp_path, content, expected):
    assert values(read(tmp_path, content), "a") == expected


def test_each_column_can_have_its_own_mark(tmp_path):
    table = read(tmp_path, "price;latitude\n2,5;52.52\n1.200;48.137\n")
    assert (values(table, "price"), values(table, "latitude")) == ([2.5, 1200], [52.52, 48.137])


@pytest.mark.parametrize("content", ["a;b\n7;1\n3.112;2\n", "a;b;c\n7;1,5;1.5\n3.112;2;2\n"])
def test_a_mark_in_doubt_is_never_guessed(tmp_path, content):
    with pytest.raises(InputError, match=r"row 3, column 'a': '3.112' could be .*3112.*--decimal"):
        read(tmp_path, content)
    assert values(read(tmp_path, content, decimal=","), "a") == [7, 3112]
    assert values(read(tmp_path, content, decimal="."), "a") == [7, 3.112]


def test_evidence_at_the_end_counts_for_the_start(tmp_path, monkeypatch):
    small_batches(monkeypatch, 1000)
    table = read(tmp_path, "a;b\n3.112;1\n" + "5;6\n" * 1000 + "7;2,75\n")
    assert (values(table, "a")[0], values(table, "b")[-1]) == (3112, 2.75)


def test_a_cell_with_the_other_mark_is_a_misfit(tmp_path):
    assert read(tmp_path, "a;b\n1,5;1\n2,5;1\n3.5;1\n").numbers("a").invalid.to_list() == [2]
