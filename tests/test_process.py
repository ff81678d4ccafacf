import multiprocessing
import os
import threading
from functools import partial

import jobs

from core.jobs.process import Failed, Stopped, Succeeded, run_in_process


def outcome_of(job, stop_on_first_event=False):
    events, stop = [], threading.Event()

    def hear(event):
        events.append(event)
        if stop_on_first_event:
            stop.set()

    outcome = run_in_process(job, hear, stop)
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
