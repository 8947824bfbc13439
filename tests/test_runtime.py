import os
import threading

import joblib
import pytest
from threadpoolctl import threadpool_info

from marginwise import SparseSVCCV
from marginwise.support.parallel import checkpoint, run_all
from marginwise.theory import CorrelatedGaussians


@pytest.mark.parametrize("failing", [0, 1])
def test_when_one_task_fails_the_other_threads_stop(failing):
    is_running, has_stopped = threading.Event(), threading.Event()

    def task(fails):
        if fails:
            is_running.wait(30)
            raise ValueError("given up")
        try:
            is_running.set()
            for _ in range(3000):
                checkpoint()
                has_stopped.wait(0.01)
        except KeyboardInterrupt:
            has_stopped.set()

    with pytest.raises(ValueError, match="given up"):
        run_all(task, [(failing == 0,), (failing == 1,)], 2)
    assert has_stopped.wait(30)


def test_the_users_thread_settings_are_restored():
    before = threadpool_info()
    SparseSVCCV(5, n_jobs=2).fit(*CorrelatedGaussians(5).sample(50, 0))
    assert threadpool_info() == before


def test_tasks_run_side_by_side_and_report_in_order():
    both = threading.Barrier(2)

    def task(number):
        both.wait(30)
        return number, joblib.effective_n_jobs(None)

    assert run_all(task, [(number,) for number in range(4)], 2) == [(number, 1) for number in range(4)]


def test_a_backend_that_the_user_chose_gets_all_but_local_tasks():
    with joblib.parallel_config("loky", n_jobs=2):
        assert os.getpid() not in run_all(os.getpid, [(), ()], None)
        assert set(run_all(os.getpid, [(), ()], 2, local=True)) == {os.getpid()}
