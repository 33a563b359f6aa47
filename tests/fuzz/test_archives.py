"""A damaged archive is unpacked inside its folder, or refused in words."""

import contextlib
import gzip
import io
import tarfile
import tempfile
import zipfile
from pathlib import Path

from drover.archive.reading import read_archive
from drover.archive.unpacking import unpack
from drover.errors import InvalidInput
from tests.fetch.trees import tar
from tests.fuzz.mutants import fuzz, made_by, spoil_bytes

MEMBERS = (("a/b.py", "print(1)"), ("link", "-> a/b.py"), ("copy", "=> a/b.py"), ("é" * 60 + "/c", "x" * 600))


def zipped(method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in MEMBERS:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o120777 if text.startswith("->") else 0o100644) << 16
            archive.writestr(member, text.removeprefix("-> "), method)
    return buffer.getvalue()


PLAIN = tar(*MEMBERS)
PACKED = (
    gzip.compress(PLAIN, mtime=0),
    *(tar(*MEMBERS, mode=mode) for mode in ("w:bz2", "w:xz")),
    *map(zipped, (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)),
)


def spoilt(chance):
    if chance.random() < 0.5:
        return spoil_bytes(chance, chance.choice(PACKED))
    # With its checksums made good, damage to a header gets past the first test.
    data = bytearray(spoil_bytes(chance, PLAIN))
    for at in range(0, len(data) - tarfile.BLOCKSIZE, tarfile.BLOCKSIZE):
        if PLAIN[at + 257 : at + 262] == b"ustar":
            data[at + 148 : at + 156] = b"%06o\0 " % tarfile.calc_chksums(data[at : at + tarfile.BLOCKSIZE])[0]
    return gzip.compress(data, mtime=0) if chance.random() < 0.3 else bytes(data)


@fuzz(200, made_by(spoilt))
def test_an_archive_is_unpacked_in_its_folder_or_refused(content):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "1/2/3/4/code")).mkdir(parents=True)
        with contextlib.suppress(InvalidInput):
            unpack(read_archive(io.BytesIO(content), "code"), folder)
        assert all(len(list(above.iterdir())) == 1 for above in folder.parents[:5])
