import multiprocessing
import os
import threading
import time
from functools import partial

import jobs

from core.jobs.process import Failed, Reins, Stopped, Succeeded, run_in_process


def outcome_of(job, stop_on_first_event=False):
    events, reins = [], Reins()

    def hear(event):
        events.append(event)
        if stop_on_first_event:
            reins.stop.set()

    outcome = run_in_process(job, hear, reins)
    assert not multiprocessing.active_children()
    return outcome, events


def test_events_and_the_result_come_back_from_another_process():
    outcome, events = outcome_of(jobs.own_process_id)
    assert isinstance(outcome, Succeeded)
    assert outcome.result != os.getpid()
    assert [event.task for event in events] == ["working"]


def test_a_crash_becomes_a_message():
    outcome, _ = outcome_of(partial(jobs.die, code=9))
    assert isinstance(outcome, Failed)
    assert "exit code 9" in outcome.message


def test_a_job_that_ignores_the_request_to_stop_is_ended():
    assert outcome_of(jobs.hang, stop_on_first_event=True)[0] == Stopped()


def test_a_paused_job_waits_and_its_clock_stands_still():
    reins = Reins()

    def pause_once(event):
        reins.pause.set()
        threading.Timer(1, reins.pause.clear).start()

    started = time.monotonic()
    outcome = run_in_process(partial(jobs.work, seconds=0.4), pause_once, reins)
    own, real = outcome.result
    assert 0.4 <= own < real - 0.5 < time.monotonic() - started
