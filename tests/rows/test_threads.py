import pytest

from somlens.rows.threads import run_all, thread_count


def test_results_come_in_order_even_from_nested_calls():
    def row(i):
        return run_all(lambda j: 10 * i + j, range(3), 4)

    assert run_all(row, range(3), 4) == [[0, 1, 2], [10, 11, 12], [20, 21, 22]]


def test_the_first_failing_job_names_the_error():
    def job(number):
        if number >= 5:
            raise ValueError(number)

    with pytest.raises(ValueError, match=r"^5$"):
        run_all(job, range(50), 4)


def test_the_default_follows_omp_num_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert (thread_count(None), thread_count(3)) == (7, 3)
    monkeypatch.setenv("OMP_NUM_THREADS", "many")
    assert thread_count(None) == thread_count(-1)
