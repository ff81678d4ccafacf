"""Two processes on loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core import cluster
from core.events import Monitor
from core.jobs.detectors import detectors_of
from core.project.past_runs import newest_run, run_ids
from core.project.store import Project

# At a smaller input, training would decode the JPEG files reduced, and so see other pixels than prediction does.
TRAIN = "train --epochs 6 --necma-rounds 1 --nlcma-rounds 1 --transformer none --input-size 256 --oa-mil --device cpu"

# Each process notes what it is taught, and what it has learnt after each round.
WITNESS = """
import hashlib, sys
from core import cluster
from core.cli.main import main
from core.training import orders

drill = orders.Drill.carry_out

def noted(order, crew, supply, detector, *rest):
    epochs = drill(order, crew, supply, detector, *rest)
    learnt = b"".join(each.detach().numpy().tobytes() for each in detector.parameters())
    with open(f"rank-{cluster.berth().rank}.txt", "a") as file:
        print(*(hashlib.sha256(each).hexdigest() for each in (order.lesson.weights.tobytes(), learnt)), file=file)
    return epochs

orders.Drill.carry_out = noted
main()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_under_torchrun_both_learn_the_same_and_one_writes_a_whole_run(sample, tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    launch = Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1"
    command = [*launch, f"--master-port={free_port()}", "witness.py", *TRAIN.split(), sample]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("finished") == 1
    first, second = ((tmp_path / f"rank-{rank}.txt").read_text().split() for rank in (0, 1))
    assert first == second
    assert len(set(first)) == 4
    with Project(sample) as project:
        run, images = newest_run(project), project.images()
        assert (run_ids(project), run.finished, run.rounds[1].epochs) == ([1], True, pytest.approx(6, abs=0.2))
        assert run.rounds[1].error < 0.2
        moved = (run.rounds[1].corrected != run.snapshot.objects.xyxy).any(axis=1)
        assert set(run.snapshot.objects.image_ids[moved] % 2) == {0, 1}  # from both processes' images
        with detectors_of(run, "cpu", Monitor(), [2]) as detectors:
            ((ids, alone),) = detectors.detect([images[1], images[2]], Monitor())
        assert np.sort(run.detections(2, ids).scores)[-5:] == pytest.approx(np.sort(alone[2].scores)[-5:], abs=0.02)


def test_under_srun_a_follower_stops_when_the_leader_cannot_go_on(sample):
    step = {"STEP_NUM_TASKS": 2, "STEP_NUM_NODES": 1, "NTASKS": 2, "NTASKS_PER_NODE": 2, "NODEID": 0, "JOB_ID": 1}
    shared = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    command = [
        Path(sys.executable).with_name("swipenet"),
        "train",
        sample,
        "--device",
        "cpu",
        "--trunk",
        sample / "none",
    ]
    places = ({f"SLURM_{k}": str(v) for k, v in (step | {"PROCID": rank, "LOCALID": rank}).items()} for rank in (0, 1))
    both = [subprocess.Popen(command, env=shared | place, stderr=subprocess.PIPE, text=True) for place in places]
    try:
        leader, follower = (process.communicate(timeout=120)[1] for process in both)
    finally:
        for process in both:
            process.kill()
    assert "none" in leader
    assert "stops, because another has" in follower
    assert "Traceback" not in leader + follower


def test_a_batch_script_with_many_tasks_is_one_process(monkeypatch):
    for name in ("SLURM_NTASKS", "SLURM_NNODES"):
        monkeypatch.setenv(name, "4")
    assert cluster.berth().size == 1
