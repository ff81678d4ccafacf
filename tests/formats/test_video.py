import json
import shutil

import pytest
from builders import imported, write_image
from videos import write_video

from core.errors import UserError
from core.project.store import Project


def frames_in(folder):
    with Project(folder) as project:
        rows = project.db.execute("SELECT id, extra, group_key FROM images WHERE extra NOTNULL ORDER BY id")
        return [json.loads(extra) | {"group": group, "pixels": project.image(n).pixels()} for n, extra, group in rows]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("海 é.MKV", {"start": 3}), ("a.avi", {"codec": "mpeg4"}), ("a.mts", {"start": 100})],
)
def test_frames_come_at_the_chosen_rate_with_their_number_and_time(tmp_path, name, options):
    assert not imported(tmp_path / "p", write_video(tmp_path / name, **options), rate=2).problems
    frames = frames_in(tmp_path / "p")
    assert [(f["video"], f["frame"], f["time"]) for f in frames] == [(name, 5 * n, n / 2) for n in range(6)]
    assert [round(f["pixels"][:, :24].mean() / 8) for f in frames] == [0, 5, 10, 15, 20, 25]


def test_a_video_filmed_sideways_is_turned_upright(tmp_path):
    imported(tmp_path / "p", write_video(tmp_path / "a.mp4", turn=90))
    pixels = frames_in(tmp_path / "p")[-1]["pixels"]
    assert pixels.shape == (64, 48, 3)
    assert pixels[40:].min() > 140 > 20 > pixels[:24].max()  # anticlockwise, so the left half is now below


def test_a_video_is_known_again_and_its_namesake_stays_apart(tmp_path):
    first = write_video(tmp_path / "monday" / "GOPR1.mp4")
    imported(tmp_path / "p", first, rate=0.5)
    assert imported(tmp_path / "p", shutil.copy(first, tmp_path / "copy.mp4")).added.images == 0
    assert imported(tmp_path / "p", first, rate=1).added.images == 1
    write_video(tmp_path / "tuesday" / "GOPR1.mp4", 12, turn=180)
    write_image(tmp_path / "tuesday" / "still.jpg")
    assert imported(tmp_path / "p", tmp_path / "tuesday").added.images == 3
    frames = frames_in(tmp_path / "p")
    assert [f["video"] for f in frames] == ["GOPR1.mp4"] * 3 + ["tuesday/GOPR1.mp4"] * 2
    assert len({f["group"] for f in frames}) == 2


def test_viame_rows_label_the_frames_of_their_video(tmp_path):
    write_video(tmp_path / "data" / "dive.mp4")
    rows = [f"{n},00:00:0{n / 10:.6f},{n},2,4,20,30,1,-1,eel,1" for n in (7, 21, 99)]
    (tmp_path / "data" / "dive.csv").write_text("\n".join(["# 1: Detection or Track-id", *rows]))
    report = imported(tmp_path / "p", tmp_path / "data")
    assert [f["frame"] for f in frames_in(tmp_path / "p")] == [7, 21]
    assert report.added.boxes == 2
    assert "no frame 99" in str(report.problems[0])


def test_what_is_no_video_is_named_and_a_cut_one_gives_what_it_has(tmp_path):
    whole = write_video(tmp_path / "data" / "cut.mkv", 200).read_bytes()
    (tmp_path / "data" / "cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    (tmp_path / "data" / "list.mp4").write_text("ffconcat version 1.0\nfile cut.mkv\n")
    with pytest.raises(UserError, match=r"list\.mp4 cannot be read as a video"):
        imported(tmp_path / "p", tmp_path / "data" / "list.mp4")
    with pytest.raises(UserError, match="above 0"):
        imported(tmp_path / "p", tmp_path / "data", rate=0)
    assert not (tmp_path / "p").exists()
    problems = "\n".join(map(str, imported(tmp_path / "p", tmp_path / "data").problems))
    assert "list.mp4: cannot be read" in problems
    assert "of 20.0 seconds" in problems
    assert 5 < len(frames_in(tmp_path / "p")) < 20
