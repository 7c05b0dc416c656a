import os

import pytest

from kcheck.fixes import encode, write_back
from kcheck.source.files import Source


def change(source):
    return source.text.replace("old", "first\nsecond")


def saved(path, data=b"old\n"):
    path.write_bytes(data)
    return Source(str(path), data)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nold\r\nb\r\n", b"a\r\nfirst\r\nsecond\r\nb\r\n"),
        (b"a\rold\r", b"a\rfirst\rsecond\r"),
        (b"a\nold\r\nb\rc\n\r\n", b"a\nfirst\r\nsecond\r\nb\rc\n\r\n"),
        (b"a\r\nold", b"a\r\nfirst\r\nsecond"),
        (b"old", b"first\nsecond"),
        (b"\xef\xbb\xbfold\n", b"\xef\xbb\xbffirst\nsecond\n"),
        (
            b"# \xe9 coding: latin-1\rold # \xe9\r",
            b"# \xe9 coding: latin-1\rfirst\rsecond # \xe9\r",
        ),
        (b"a\n\x0c\n# \xe2\x80\xa8\x0b\nold\n", b"a\n\x0c\n# \xe2\x80\xa8\x0b\nfirst\nsecond\n"),
        # This character has two encodings in cp932.
        (b"# coding: cp932\n# \x87\x90\nold\n", b"# coding: cp932\n# \x87\x90\nfirst\nsecond\n"),
    ],
)
def test_the_saved_form_is_kept(tmp_path, before, after):
    source = saved(tmp_path / "k.py", before)
    assert write_back(source, encode(source, change(source)))
    assert (tmp_path / "k.py").read_bytes() == after
    assert os.listdir(tmp_path) == ["k.py"]


def test_mixed_line_ends_in_a_long_file():
    data = b"".join(b"def f%d():\n  old\r\n\r\n  return\r" % n for n in range(1000))
    source = Source("/k.py", data)
    assert encode(source, change(source)) == data.replace(b"old", b"first\r\nsecond")


def test_mode_and_symlink_are_kept(tmp_path):
    real, link = tmp_path / "real.py", tmp_path / "link.py"
    link.symlink_to("real.py")
    source = saved(link)
    real.chmod(0o751)
    assert write_back(source, b"new\n")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o7777) == (b"new\n", 0o751)


def test_a_changed_or_deleted_file_is_left_alone(tmp_path):
    path = tmp_path / "k.py"
    source = saved(path)
    path.write_bytes(b"own\n")
    assert not write_back(source, b"new\n")
    assert path.read_bytes() == b"own\n"
    path.unlink()
    assert not write_back(source, b"new\n")
    assert os.listdir(tmp_path) == []


def test_a_change_during_the_write_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "k.py"
    source = saved(path)
    monkeypatch.setattr(os, "fsync", lambda _: path.write_bytes(b"own\n"))
    assert not write_back(source, b"new\n")
    assert (os.listdir(tmp_path), path.read_bytes()) == (["k.py"], b"own\n")


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError("no space")

    source = saved(tmp_path / "k.py")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        write_back(source, b"new\n")
    assert (os.listdir(tmp_path), (tmp_path / "k.py").read_bytes()) == (["k.py"], b"old\n")
