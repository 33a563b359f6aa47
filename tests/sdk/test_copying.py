"""What a replica sends is not trusted to stay inside its folder."""

import io
import tarfile

import pytest

from drover.errors import DroverError
from drover.sdk.copying import unpack


def tar(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, form, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = form, link, 0o6755
            archive.addfile(member)
    return io.BytesIO(stream.getvalue())


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/file", tarfile.REGTYPE, "")],
        [("{outside}/file", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{outside}"), ("link/file", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{outside}"), ("link/other", tarfile.SYMTYPE, "x")],
        [("hard", tarfile.LNKTYPE, "../outside/secret")],
    ],
)
def test_nothing_outside_is_written_or_read(tmp_path, members):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").touch()
    filled = [(name.format(outside=outside), form, link.format(outside=outside)) for name, form, link in members]
    with pytest.raises((DroverError, FileExistsError)):
        unpack(tar(*filled), tmp_path / "copy")
    assert [each.name for each in outside.iterdir()] == ["secret"]


def test_devices_and_special_modes_are_dropped(tmp_path):
    unpack(tar(("pipe", tarfile.FIFOTYPE, ""), ("tool", tarfile.REGTYPE, "")), tmp_path / "copy")
    assert [(each.name, each.stat().st_mode & 0o7700) for each in (tmp_path / "copy").iterdir()] == [("tool", 0o700)]
