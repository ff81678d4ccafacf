"""Reading a dataset as an import does, and looking at what came."""

from hypothesis import HealthCheck, settings

from core.events import Monitor
from core.formats.discover import read_dataset
from core.formats.inspection import inspect

reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def read(source, **options):
    dataset = read_dataset(source, **options)
    inspect(dataset, Monitor())
    return dataset


def boxes(picture):
    return [(label.class_name, tuple(round(value, 3) for value in label.corners)) for label in picture.labels]


def problems(dataset):
    return "\n".join(map(str, dataset.problems))


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline="")
    return path


def voc_object(name="crab", box=(3, 5, 22, 14), more=""):
    sides = "".join(f"<{s}>{v}</{s}>" for s, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    return f"<object><name>{name}</name>{more}<bndbox>{sides}</bndbox></object>"


def voc_text(*parts):
    """By default a crab at 2, 4, 22, 14."""
    return f"<annotation>{'\n'.join(parts or [voc_object()])}</annotation>"
