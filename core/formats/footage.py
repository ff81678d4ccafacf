"""Decoding and encoding video."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.frame import VideoFrame

from core.boxes import Array
from core.errors import UserError
from core.files import replacing

# Not playlists: under a video's name, those could lead to other files, or to the network.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpegts,mpeg,mpegvideo,asf", "protocol_whitelist": "file"}
_USUAL_RATE = 25
_TICK = Fraction(1, 90_000)
_TIME_ERROR = 1e-3  # containers round times to a millisecond
_MOST_SECONDS_SHORT = 1.0


class Frame(NamedTuple):
    number: int  # from 0
    time: float  # seconds after the first
    decoded: VideoFrame

    def pixels(self) -> Array:
        """RGB, upright as a player shows it."""
        return np.ascontiguousarray(
            np.rot90(self.decoded.to_ndarray(format="rgb24"), round(self.decoded.rotation / 90))
        )


class Footage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""  # known once the frames have been read
        with self._opened() as (container, stream):
            self.rate = float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
            own = stream.duration and stream.time_base and float(stream.duration * stream.time_base)
            self.seconds = own or (container.duration or 0) / av.time_base

    @contextmanager
    def _opened(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        try:
            with av.open(str(self.path.absolute()), container_options=_CONTAINERS) as file:
                stream = file.streams.best("video")
                if not isinstance(stream, av.VideoStream) or stream.cctx is None:
                    raise UserError(f"{self.path} has no picture that can be decoded.")
                stream.cctx.thread_type = "AUTO"
                yield file, stream
        except av.FFmpegError as error:
            raise UserError(f"{self.path} cannot be read as a video: {error.strerror}.") from None

    def count_at(self, rate: float) -> int:
        """About how many frames that takes."""
        return math.ceil(self.seconds * min(rate, self.rate))

    def frames(self, rate: float | None, also: Container[int], check: Callable[[], None]) -> Iterator[Frame]:
        """The first in each 1/`rate` seconds, and those with certain numbers. `check` is called at every frame."""
        slot = -1
        for frame in self._all():
            check()
            before, slot = slot, math.floor((frame.time + _TIME_ERROR) * min(rate or 0, 1 / _TICK))
            if (rate and slot > before) or frame.number in also:
                yield frame

    def _all(self) -> Iterator[Frame]:
        number, time, start, broken = 0, -1 / self.rate, None, 0
        with self._opened() as (container, stream):
            for packet in container.demux(stream):
                try:
                    decoded = packet.decode()
                except av.InvalidDataError:
                    broken, number = broken + 1, number + 1
                    continue
                for each in decoded:
                    assert isinstance(each, VideoFrame)
                    stamped = None if each.pts is None else each.time
                    start = stamped if start is None else start
                    # Recordings that were joined start their clocks again.
                    if stamped is None or start is None or stamped - start <= time:
                        time += 1 / self.rate
                    else:
                        time = stamped - start
                    yield Frame(number, round(time, 4), each)
                    number += 1
        if number == broken:
            raise UserError(f"{self.path} has no frame that can be decoded.")
        if (start or 0) + time + 1 / self.rate < self.seconds - _MOST_SECONDS_SHORT:  # some count their length from 0
            self.damage = f"the picture ends after {time:.1f} of {self.seconds:.1f} seconds"
        elif broken:
            self.damage = f"{broken:,} of its frames are damaged, and were skipped"

    def samples(self, count: int) -> Iterator[Array]:
        """Key frames from all along it."""
        with self._opened() as (container, stream):
            for place in range(count):
                container.seek((container.start_time or 0) + int(self.seconds * av.time_base * (place + 0.5) / count))
                if decoded := next(container.decode(stream), None):
                    yield Frame(0, 0, decoded).pixels()


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[Array, float], None]]:
    """Yields a function that takes RGB pixels and their time. The MP4 file appears only once it is whole."""
    with replacing(path) as partial, av.open(str(partial.absolute()), "w", "mp4") as container:
        stream = container.add_stream("h264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.time_base = stream.cctx.time_base = _TICK

        def add(pixels: Array, time: float) -> None:
            even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]  # as the codec needs
            if not stream.cctx.is_open:
                stream.cctx.height, stream.cctx.width, _ = even.shape
            frame = VideoFrame.from_ndarray(np.ascontiguousarray(even), "rgb24")
            frame.pts, frame.time_base = round(time / _TICK), _TICK
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
