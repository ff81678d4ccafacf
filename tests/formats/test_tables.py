import numpy as np
import pytest
from builders import write_image
from hypothesis import given
from hypothesis import strategies as st

from core.errors import UserError
from core.formats.discover import read_dataset
from core.formats.footage import recording

from .reading import boxes, problems, read, reusing_files, write

CRAB = [("crab", (2.5, 4, 22, 14))]
HEADER = "image,class,xmin,ymin,xmax,ymax\n"


@pytest.fixture
def table(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        write_image(tmp_path / "images" / name)
    return lambda text, name="labels.csv", encoding="utf-8": write(tmp_path / name, text, encoding)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.jpg,crab,2.5,4,22,14",
        "XMin,XMax,YMin,YMax,Label,File Name\r2.5,22,4,14,crab,images\\a.jpg\r",
        "\ufeffDive 7, port camera\r\n\r\n" + HEADER + ",,,,,\r\n a.jpg , crab ,2.5,4,22,14,,\r\n\r\n" + HEADER,
        "image;class;xmin;ymin;xmax;ymax\na.jpg;crab;2,500;4;22;14",
        "sep=;\nimage;class;x;y;w;h\na.jpg;crab;2,5;4;19,5;10",
        "image\tspecies\tleft (px)\ttop (px)\twidth\theight\na.jpg\tcrab\t2,500\t4\t19,5\t10",
        '"image","note","class","x1","y1","x2","y2"\n"a.jpg","two\nlines, ""odd""","crab","2,5","4","22","14"',
        "filename,width,height,class,x0,y0,x1,y1\nC:\\old\\A.JPG,64,48,crab,2.5,4,22,14",
        "image,class,cx,cy,w,h\na,crab,12.25,9,19.5,10",
        HEADER + "a.jpg,crab,0.0390625,0.0833333,0.34375,0.2916667",
        "images/a.jpg,2.5,4,22,14,crab",
    ],
)
def test_csv_as_people_save_it(table, text):
    dataset = read(table(text, "LABELS.CSV"))
    assert (dataset.kind, list(map(boxes, dataset.pictures)), dataset.problems) == ("CSV", [CRAB], [])


def test_excels_unicode_text_is_named_and_can_be_read(table):
    path = table((HEADER + "a.jpg,海参,2.5,4,22,14").replace(",", "\t"), "labels.txt", "utf-16")
    with pytest.raises(UserError, match=r"labels\.txt.*--encoding"):
        read(path)
    assert "--encoding" in problems(read(path.parent))
    assert list(read(path.parent, encoding="utf-16").classes) == ["海参"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.jpg,crab,2,5,4,22,14", "more cells than the header"),
        ('b.jpg,crab,2,4,"1,234",14', "1,234 may be 1234 or 1.234"),
        ("b.jpg,crab,2,4,n/a,14", "“n/a” is not a number"),
        ("b.jpg,crab,2,4", "a number is missing"),
        ("b.jpg,,2,4,22,14", "names no class"),
        (",crab,2,4,22,14", "names no image"),
        ('b.jpg,"crab,2,4,22,14', "cannot be split"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(table, row, cause):
    dataset = read(table(f"{HEADER}\n{row}\na.jpg,crab,2,4,22,14\n"))
    assert [boxes(picture) for picture in dataset.pictures if picture.labelled] == [[("crab", (2, 4, 22, 14))]]
    (problem,) = dataset.problems
    assert "labels.csv, line 3" in str(problem)
    assert cause in problem.message


@pytest.mark.parametrize(
    ("row", "corners"),
    [
        ('a.jpg,crab,2.5,1.250,"1,222","1,400.5"', (2.5, 1.25, 1222, 1400.5)),
        ("a.jpg;crab;2,5;1,250;1.222;1 400,5", (2.5, 1.25, 1222, 1400.5)),
        ("a.jpg;crab;2;1.250;3;4", (2, 1.25, 3, 4)),
    ],
)
def test_the_other_numbers_show_which_mark_is_the_decimal_one(table, row, corners):
    (picture,) = read_dataset(table(HEADER.replace(",", row[5]) + row)).pictures
    assert picture.labels[0].corners == corners


def test_a_table_that_lacks_a_column_does_not_open_as_no_labels(table):
    with pytest.raises(UserError, match=r"labels\.csv: the header on line 1 has no ymax column"):
        read(table("image,class,xmin,ymin,xmax\na.jpg,crab,1,2,3").parent)


def test_global_wheat_has_one_class_and_its_sources_are_groups(table):
    rows = 'image_id,width,height,bbox,source\na,64,48,"[2.5, 4.0, 19.5, 10.0]",usask_1\na,64,48,"[1, 1, 5, 5]",usask_1'
    dataset = read(table(rows, "train.csv").parent)
    assert [(p.group, p.split, p.labelled) for p in dataset.pictures] == [
        ("usask_1", "train", True),
        (None, None, False),
    ]
    assert boxes(dataset.pictures[0]) == [("object", (2.5, 4, 22, 14)), ("object", (1, 1, 6, 6))]
    assert (list(dataset.classes), dataset.problems) == (["object"], [])


@reusing_files
@given(st.text('ab.jpg,;"\t\r\n\x00 01-e#(', max_size=50), st.booleans())
def test_any_further_text_leaves_the_good_row(table, text, is_viame):
    good = "1,a.jpg,0,2.5,4,22,14,1,-1,crab,1" if is_viame else HEADER + "a.jpg,crab,2.5,4,22,14"
    assert boxes(read(table(f"{good}\n{text}")).pictures[0])[:1] == CRAB


VIAME = "# 1: Detection or Track-id,2: Video or Image Identifier,3: Unique Frame Identifier,4-7: Img-bbox(TL_x,TL_y,BR_x,BR_y),8,9\n"  # noqa: E501


@pytest.mark.parametrize("opening", [VIAME + "# metadata, fps: 5\n", "", "Dive 7\n\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_viame_takes_the_top_scoring_class(table, opening, separator):
    rows = (
        "4,/data/a.jpg,1,2.5,4,22,14,0.9,-1,cod,0.2,crab,0.7,(kp) head 3 4,(atr) sex f,(poly) 1 2 3 4 5 6,(note) 7\n"
        "# a remark\n5,b.jpg,0,1,1,9,9,1,31.5\n6,b.jpg,0,1,1,8,8,1,-1,(atr) sex m,,\n"
    )
    dataset = read(table((opening + rows).replace(",", separator)))
    assert (dataset.kind, dataset.problems) == ("VIAME CSV", [])
    assert [(picture.path.name, boxes(picture)) for picture in dataset.pictures] == [
        ("a.jpg", CRAB),
        ("b.jpg", [("unknown", (1, 1, 9, 9)), ("unknown", (1, 1, 8, 8))]),
    ]
    assert dataset.pictures[1].labels[0].extra == {"track_id": 5, "length": 31.5}


def test_viame_matches_by_path_then_name_then_frame(table, tmp_path):
    def found(*names):
        rows = "".join(f"{number},{name},1,2,4,22,14,1,-1,crab,1\n" for number, name in enumerate(names))
        dataset = read(table(VIAME + rows))
        return [picture.path.relative_to(tmp_path).as_posix() for picture in dataset.pictures], problems(dataset)

    assert found("") == found("00:00:01.0") == (["images/b.jpg"], "")
    assert found("renamed.png")[0] == ["images/b.jpg"]
    assert "matched by frame" in found("renamed.png")[1]
    assert found("D:\\x\\a.jpg", "gone.jpg")[0] == ["images/a.jpg"]
    write_image(tmp_path / "more" / "a.jpg")
    assert found("more/a.jpg") == (["more/a.jpg"], "")
    with pytest.raises(UserError, match="name no image"):
        found("")


@pytest.mark.parametrize(
    ("name", "metadata", "frames"),
    [("", "", [2, 3]), ("00:00:00.2", "fps: 10", [2, 3]), ("D:/dive.mp4", "", [2, 3]), ("", "fps: 5", [4, 6])],
)
def test_viame_rows_about_a_video_name_its_frames(tmp_path, name, metadata, frames):
    with recording(tmp_path / "dive.mp4", 10) as add:
        for number in range(10):
            add(np.zeros((48, 64, 3), np.uint8), number / 10)
    rows = "".join(f"{track},{name},{frame},2,4,22,14,1,-1,crab,1\n" for track, frame in enumerate([2, 2, 3]))
    write(tmp_path / "tracks.csv", f"{VIAME}# metadata,{metadata}\n{rows}")
    dataset = read_dataset(tmp_path)
    assert [(p.path.name, len(p.labels)) for p in dataset.pictures] == [("dive.mp4", 2), ("dive.mp4", 1)]
    assert ([picture.frame for picture in dataset.pictures], dataset.videos) == (frames, [])
