import numpy as np
import pytest
from builders import write_image
from PIL import ExifTags, Image, ImageFile

from core.formats.images import UnreadableImage, read_image
from core.formats.measuring import measure, skim


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_exif_rotation_is_applied_to_pixels_and_size(tmp_path, suffix):
    stored = np.zeros((40, 80, 3), np.uint8)
    stored[:, :40] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(tmp_path / f"a{suffix}", exif=exif)
    pixels, size = read_image(tmp_path / f"a{suffix}")
    assert (size, pixels.shape) == ((40, 80), (80, 40, 3))
    assert pixels[:35].min() > 240 > 15 > pixels[45:].max()
    assert {look((str(tmp_path / f"a{suffix}"), None))[0] for look in (measure, skim)} == {size}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp"])
def test_skimming_gives_the_size_without_decoding(tmp_path, monkeypatch, suffix):
    subject = str(write_image(tmp_path / f"a{suffix}", (300, 200))), None
    size, *_, mark = measure(subject)
    monkeypatch.delattr("core.formats.measuring.measure")
    monkeypatch.delattr(ImageFile.ImageFile, "load_prepare")
    assert skim(subject)[::3] == (size, mark)


@pytest.mark.parametrize(("mode", "name"), [("L", "a.png"), ("RGBA", "a.png"), ("CMYK", "a.jpg"), ("P", "海 é.BMP")])
def test_every_mode_becomes_rgb(tmp_path, mode, name):
    Image.new("RGB", (16, 8), (102, 102, 102)).convert(mode).save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name)[0].astype(int) - [102, 102, 102]).max() <= 2


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_deep_grey_is_scaled_not_clipped(tmp_path, white, name):
    Image.fromarray(np.array([[0, white // 5, white]], np.uint16)).save(tmp_path / name)
    assert read_image(tmp_path / name)[0][0, :, 1].tolist() == [0, 51, 255]


def test_a_quick_decode_still_reports_the_full_size(tmp_path):
    pixels, size = read_image(write_image(tmp_path / "a.jpg", (800, 400)), at_least=90)
    assert (size, pixels.shape) == ((800, 400), (100, 200, 3))


def test_bad_files_name_their_cause(tmp_path):
    whole = write_image(tmp_path / "cut.jpg", (400, 400)).read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.png").write_text("hello")
    for name, cause in (("cut.jpg", "truncated"), ("text.png", "not a JPEG"), ("gone.jpg", "missing")):
        with pytest.raises(UnreadableImage, match=cause):
            read_image(tmp_path / name, at_least=64)
        assert cause in measure((str(tmp_path / name), None))
