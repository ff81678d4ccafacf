"""Small videos for tests."""

from fractions import Fraction

import av
import numpy as np


def write_video(path, frames=30, rate=10, turn=0, start=0, codec="h264"):
    """`frames` holds RGB arrays; or a number of them, each with 8 times its number as the grey of its left half."""
    if isinstance(frames, int):
        frames = [np.hstack([np.full((48, 32, 3), 8 * n % 256), np.zeros((48, 32, 3))]) for n in range(frames)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, {"crf": "8"} if codec == "h264" else {})
        stream.cctx.height, stream.cctx.width, _ = frames[0].shape
        if turn:
            stream.set_display_rotation(turn)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, np.uint8), "rgb24")
            frame.pts, frame.time_base = start * rate + number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
