import pytest

from somlens.errors import InputError
from somlens.files.atomic import atomic_parts, atomic_write


def write_parts(path, count, trouble=lambda folder: None):
    with atomic_parts(path, count) as files:
        for file in files:
            file.write_text("new")
        trouble(files[0].parent)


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


def test_what_a_killed_writer_left_is_dropped(tmp_path):
    def litter(folder):
        (folder / ".half/done").mkdir(parents=True)
        (folder / ".half.parquet").touch()

    write_parts(tmp_path / "out.parquet", 1, litter)
    assert names(tmp_path) == ["out.parquet", "out.parquet/part-00000.parquet"]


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
