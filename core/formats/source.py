"""The folder that a dataset is read from, and how its label files lead to its images."""
# ruff: noqa: PTH113, PTH118, PTH206

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

from core.formats.dataset import Picture, split_called, split_named
from core.formats.folders import EXPORT_LIST, PROJECT_FILE, as_prefix, folder_of, name_of, stem_of, suffix_of, walk
from core.formats.images import IMAGE_SUFFIXES, images_in
from core.formats.text import DEFAULT_ENCODING, folded, tidy

IMAGE_FOLDERS = {"images", "image", "img", "imgs", "jpegimages"}
LABEL_FOLDERS = {"labels", "label", "annotations", "annotation", "ann", "box", "xml", "xmls", "json"}
_MOST_NAMESAKES = 100  # that are told apart by their folders, for each name; this keeps the work linear


class Source:
    """Each folder is listed once, and only when something needs it."""

    def __init__(self, root: Path, image_folder: Path | None = None, encoding: str = DEFAULT_ENCODING) -> None:
        self.root, self.image_folder, self.encoding = root, image_folder, encoding
        self._tops = [as_prefix(folder) for folder in (image_folder, root) if folder]
        self.split_in = cache(self._split_in)
        self._usual_folders = cache(self._find_usual_folders)

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files = _by_suffix(walk(self.root, (PROJECT_FILE, EXPORT_LIST)))
        # An export saved among the originals would double them. With no originals, it is the dataset.
        return files if files.keys() & IMAGE_SUFFIXES else _by_suffix(walk(self.root))

    def having(self, *suffixes: str) -> list[str]:
        return sorted(file for suffix in suffixes for file in self._files.get(suffix, ()))

    def near_top(self, *suffixes: str) -> list[str]:
        """Where a file that describes a whole dataset may lie."""
        return [file for file in self.having(*suffixes) if file.count(os.sep, len(self._tops[-1])) <= 3]

    @cached_property
    def images(self) -> list[str]:
        return images_in(self.image_folder) if self.image_folder else self.having(*IMAGE_SUFFIXES)

    def holds(self, path: str) -> bool:
        return path.startswith(self._tops[-1])

    def name_for(self, image: str) -> str:
        for top in self._tops:
            if image.startswith(top):
                return tidy(image[len(top) :].replace(os.sep, "/"))
        return tidy(name_of(image))

    def picture(self, image: str, labelled: bool = True) -> Picture:
        return Picture(Path(image), self.name_for(image), labelled=labelled, split=self.split_in(folder_of(image)))

    def _split_in(self, folder: str) -> str | None:
        """The split named by the folders from the source down."""
        path = Path(folder)
        top = next((top for top in (self.root, self.image_folder) if top and path.is_relative_to(top)), path)
        names = path.relative_to(top.parent).parts
        if not self.holds(as_prefix(folder)) or top.name.lower() in IMAGE_FOLDERS:
            names = (top.parent.name, *names)
        return next(filter(None, map(split_called, reversed(names))), None)

    def split_of_file(self, label_file: Path) -> str | None:
        return split_named(label_file.stem) or self.split_in(str(label_file.parent))

    def find(self, stated: str, label_file: Path, split: str | None = None) -> str | None:
        """The image that a label file names: by its path from the usual places, or else by its name or stem alone."""
        stated = stated.replace("\\", "/")
        for folder in self._usual_folders(label_file):
            if os.path.isfile(path := os.path.join(folder, stated)):
                return path
        parts = folded(stated).split("/")
        namesakes = self._by_name.get("/".join(parts[-2:])) or self._by_name.get(parts[-1], [])
        if split and len(namesakes) <= _MOST_NAMESAKES:
            namesakes = [image for image in namesakes if self.split_in(folder_of(image)) in (None, split)]
        best = _closest(namesakes, os.path.join(label_file.parent, stated))
        return best[0] if len(best) == 1 else None

    def named_picture(self, stated: str, label_file: Path, split: str | None) -> Picture:
        """If its image is not to be found, it is left for the inspection to report."""
        name, found = tidy(stated), self.find(stated, label_file, split)
        path = Path(found) if found else (self.image_folder or label_file.parent) / name.replace("\\", "/")
        ambiguous = not found and len(self._by_name.get(folded(path.name), ())) > 1
        return Picture(path, name, label_file=str(label_file), split=split, ambiguous=ambiguous)

    def _find_usual_folders(self, label_file: Path) -> list[str]:
        if self.image_folder:
            return [str(self.image_folder)]
        here, subset = label_file.parent, label_file.stem.removeprefix("instances_")
        below = (subset, f"images/{subset}", "", "images")
        return [str(top / name) for top in (here, here.parent) for name in below if (top / name).is_dir()]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for image in self.images:
            for key in (f"{name_of(folder_of(image))}/{name_of(image)}", name_of(image), stem_of(image)):
                index[folded(key)].append(image)
        return index

    def pair(self, suffix: str, images: list[str]) -> dict[str, list[str]]:
        """Each file of that suffix, with the images that share its stem and its place."""
        files = self.having(suffix)
        for folder in self._label_folders_outside(images):
            files += [file for file in sorted(map(str, Path(folder).iterdir())) if suffix_of(file) == suffix]
        # A dataset keeps to one layout, so looser pairs are sought only if there are none of the stricter kind.
        places: list[Callable[[str], object]] = [_without_layout, _last_own_name, self.split_in, lambda folder: None]
        for place in map(cache, places if files else ()):
            index = defaultdict(list)
            for image in images:
                index[place(folder_of(image)), stem_of(image).lower()].append(image)
            found = [index.get((place(folder_of(file)), stem_of(file).lower()), []) for file in files]
            if any(found):
                return {file: _closest(each, file) for file, each in zip(files, found, strict=True)}
        return {file: [] for file in files}

    def _label_folders_outside(self, images: list[str]) -> list[str]:
        """For a source that is only the `images` folder, or a `data.yaml` that points elsewhere."""
        folders = [] if self.image_folder else map(Path, dict.fromkeys(map(folder_of, images)))
        beside = (str(each) for folder in folders for each in _label_folders_of(folder))
        return [folder for folder in dict.fromkeys(beside) if not self.holds(as_prefix(folder))]


def _closest(images: list[str], path: str) -> list[str]:
    """Those of some namesakes whose paths have most in common with `path`."""
    if not 1 < len(images) <= _MOST_NAMESAKES:
        return images

    def words(text: str) -> set[str]:
        return {*text.replace("\\", "/").split("/"), stem_of(text)}

    wanted = words(path)
    likeness = [(len(wanted & words(image)), -len(words(image) - wanted)) for image in images]
    best = max(likeness)
    return [image for image, alike in zip(images, likeness, strict=True) if alike == best]


def _by_suffix(files: Iterable[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for file in files:
        index[suffix_of(file)].append(file)
    return index


def _without_layout(folder: str) -> str:
    """The same for `dive/images/train` and `dive/labels/train`."""
    return "/".join(name for name in folder.split(os.sep) if name.lower() not in IMAGE_FOLDERS | LABEL_FOLDERS)


def _last_own_name(folder: str) -> str:
    return _without_layout(folder).rpartition("/")[2]


def _label_folders_of(folder: Path) -> Iterator[Path]:
    yield folder
    for above in (folder, *folder.parents[:2]):
        if above.name.lower() in IMAGE_FOLDERS:
            for name in ("labels", "Labels", "annotations", "Annotations"):
                if (beside := above.with_name(name) / folder.relative_to(above)).is_dir():
                    yield beside
