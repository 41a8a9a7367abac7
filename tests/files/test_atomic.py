import os

import pytest

from somlens.errors import InputError
from somlens.files.atomic import all_or_none, atomic_write, part_names


def write_parts(path, count, trouble=lambda folder: None):
    with atomic_write(path) as folder:
        folder.mkdir()
        for name in part_names(path, count):
            (folder / name).write_text("new")
        trouble(folder)


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_parts_and_files_replace_each_other_whole(tmp_path):
    path = tmp_path / "sales.2024.csv.gz"
    path.write_text("old")
    write_parts(path, 3)
    write_parts(path, 2)
    assert names(path) == ["part-00000.csv.gz", "part-00001.csv.gz"]
    with atomic_write(path) as draft:
        draft.write_text("one")
    assert (names(tmp_path), path.read_text()) == ([path.name], "one")


def test_files_that_belong_together_appear_together_or_not_at_all(tmp_path):
    def write_all(*files):
        with all_or_none():
            for file in files:
                with atomic_write(tmp_path / file) as draft:
                    draft.write_text("new")
                assert not (tmp_path / file).exists()

    with pytest.raises(InputError, match=r"Cannot write .*missing.c: No such file"):
        write_all("a", "b", "missing/c")
    assert names(tmp_path) == []
    write_all("a", "b")
    assert names(tmp_path) == ["a", "b"]


def test_ctrl_c_keeps_the_earlier_parts(tmp_path):
    def stop(folder):
        raise KeyboardInterrupt

    write_parts(tmp_path / "out.csv", 1)
    with pytest.raises(KeyboardInterrupt):
        write_parts(tmp_path / "out.csv", 2, stop)
    assert names(tmp_path) == ["out.csv", "out.csv/part-00000.csv"]


def test_any_other_folder_stays(tmp_path):
    (tmp_path / "out.csv").mkdir()
    (tmp_path / "out.csv/mine.txt").touch()
    with pytest.raises(InputError, match="Cannot write"):
        write_parts(tmp_path / "out.csv", 1)
    assert names(tmp_path) == ["out.csv", "out.csv/mine.txt"]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_parts_are_as_private_as_what_they_replace(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    for count in 2, 1:
        write_parts(path, count)
        modes = [entry.stat().st_mode & 0o777 for entry in (path, *path.iterdir())]
        assert modes == [0o700] + [0o600] * count
