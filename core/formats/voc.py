"""Pascal VOC XML, in and out. It counts pixels from 1, and a box includes the pixels at both of its ends."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from core.boxes import Corners
from core.errors import UserError
from core.events import Monitor
from core.formats import sheets
from core.formats.copies import copied
from core.formats.dataset import SPLITS, Dataset, Label, Picture, split_called
from core.formats.documents import parse_xml
from core.formats.folders import folder_of, stem_of
from core.formats.sheets import Sheet
from core.formats.source import Source
from core.formats.text import decimal, read_lines, tidy

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read(source: Source, dataset: Dataset) -> None:
    pictures = sheets.read_sheets(source.pair(".xml", source.images), _parse, source, dataset)
    if not pictures:
        return
    sheets.add_pictures(pictures.values(), source, dataset)
    image_sets = _image_sets(source, dataset)
    for picture in pictures.values() if image_sets else ():
        home, stem = folder_of(folder_of(picture.label_file)), stem_of(picture.label_file)
        picture.split = image_sets.get((home, stem)) or image_sets.get((home, picture.path.name), picture.split)


def _parse(text: str) -> Sheet | None:
    root = parse_xml(text)
    if root.tag != "annotation":
        return None
    boxes, faults = [], []
    for number, element in enumerate(root.findall("object"), 1):  # a <part> lies deeper, and is no object
        try:
            if not (name := tidy(element.findtext("name") or "")):
                raise ValueError("it has no <name>")
            difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
            boxes.append((name, _corners(element.find("bndbox")), f"object {number}", None, difficult))
        except ValueError as error:
            faults.append((f"{error}; skipped", f"object {number}"))
    size, origin = (_texts(root.find(tag)) for tag in ("size", "source"))
    image_name = (root.findtext("filename") or root.findtext("frame") or "").strip()  # URPC has <frame>
    return Sheet(boxes, faults, image_name, sheets.size_stated(size.get("width"), size.get("height")), origin)


def _texts(element: Element | None) -> dict[str, str]:
    return {} if element is None else {child.tag: child.text or "" for child in element}


def _corners(box: Element | None) -> Corners:
    if box is None:
        raise ValueError("it has no <bndbox>")
    try:
        x0, y0, x1, y1 = [float((box.findtext(side) or "").replace(",", ".")) for side in _SIDES]
    except ValueError:
        raise ValueError("its xmin, ymin, xmax and ymax are not four numbers") from None
    # A box under a pixel wide also has its xmin past its xmax, but by less than 1.
    x0, x1 = (x1, x0) if x0 - x1 >= 1 else (x0, x1)
    y0, y1 = (y1, y0) if y0 - y1 >= 1 else (y0, y1)
    return x0 - 1, y0 - 1, x1, y1


def _image_sets(source: Source, dataset: Dataset) -> dict[tuple[str, str], str | None]:
    """Splits, by the folder that holds ImageSets and Annotations, and the stem."""
    found: dict[tuple[str, str], str | None] = {}
    lists = [Path(file) for file in source.having(".txt") if split_called(stem_of(file))]
    for path in sorted(lists, key=lambda path: path.stem.lower() != "trainval"):  # the others say more, so come later
        sets = path.parents[path.parent.name.lower() == "main"]
        if sets.name.lower() == "imagesets":
            try:
                stems = read_lines(path, source.encoding)
            except UserError as error:
                dataset.report(path, str(error))
                continue
            found |= {(str(sets.parent), stem): split_called(path.stem) for stem in stems}
            dataset.files.append(path)
    return found


def write(dataset: Dataset, folder: Path, monitor: Monitor) -> None:
    stems: dict[str | None, list[str]] = {split: [] for split in SPLITS}
    for picture in copied(dataset, folder, "JPEGImages", monitor):
        sheets.write_lines(folder / "Annotations" / f"{picture.path.stem}.xml", [_document(picture)])
        stems[picture.split].append(picture.path.stem)
    for name, listed in (stems | {"trainval": stems["train"] + stems["val"]}).items():
        sheets.write_lines(folder / "ImageSets" / "Main" / f"{name}.txt", sorted(listed))
    sheets.write_class_list(dataset, folder)


def _document(picture: Picture) -> str:
    def add(parent: Element, **fields: object) -> Element:
        for tag, value in fields.items():
            SubElement(parent, tag).text = tidy(str(value))
        return parent

    width, height = picture.size or (0, 0)
    root = add(Element("annotation"), folder="JPEGImages", filename=picture.name)
    add(SubElement(root, "source"), database="SWIPENET Studio", **picture.origin())
    add(SubElement(root, "size"), width=width, height=height, depth=3)
    add(root, segmented=0)
    for label, (x0, y0, x1, y1) in zip(picture.labels, whole_pixels(picture.labels), strict=True):
        element = SubElement(root, "object")
        add(element, name=label.class_name, pose="Unspecified", truncated=0, difficult=int(label.crowd))
        add(SubElement(element, "bndbox"), **dict(zip(_SIDES, map(decimal, (x0 + 1, y0 + 1, x1, y1)), strict=True)))
    indent(root)
    return tostring(root, "unicode")


def whole_pixels(labels: list[Label]) -> list[Corners]:
    """Many readers take only whole numbers. A box keeps its decimals if it would vanish, or become another's twin."""
    exact = [label.corners for label in labels]
    rounded: list[Corners] = [(round(x0), round(y0), round(x1), round(y1)) for x0, y0, x1, y1 in exact]
    uses = Counter(zip((label.class_name for label in labels), rounded, strict=True))
    return [
        box if box[0] < box[2] and box[1] < box[3] and uses[label.class_name, box] == 1 else label.corners
        for label, box in zip(labels, rounded, strict=True)
    ]
