"""What is known of a video without loading the decoder, which `footage` does."""

from pathlib import Path

from core.errors import UserError

IMPORT_RATE = 1.0  # frames a second, unless the user chooses
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def check_rate(rate: float | None) -> None:
    if rate is not None and not rate > 0:
        raise UserError("The rate must be above 0 frames a second.")
