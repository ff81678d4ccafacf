"""What is refused at once, so that no file can take all of the time or the memory."""

from core.errors import UserError

MEGAPIXELS = 200
DATASET_FILE_MEGABYTES = 1000
IMAGE_LABEL_FILE_MEGABYTES = 100  # LabelMe embeds the image
YAML_MEGABYTES = 5
NESTING = 100
IMAGES_LOOKED_AT = 20_000  # a larger import is not refused, but leaves its pixels until they are needed


def check_nesting(depth: int) -> None:
    if depth > NESTING:
        raise UserError(f"the file is nested too deeply: the limit is {NESTING} levels")
