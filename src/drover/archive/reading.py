"""Reads a zip or tar file into entries."""

import contextlib
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from drover.archive.entries import BLOCK_BYTES, Entry, Form, blocks
from drover.errors import InvalidInput

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    OverflowError,
    RecursionError,
)
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_LONGEST_LINK = 4096
_LONGEST_HEADER = 64 << 10
_EXTENSIONS = (
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
)


class _BoundedMember(tarfile.TarInfo):
    """tarfile reads an extended header whole, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:  # The hook that tarfile names for subclasses.
        if self.type in _EXTENSIONS and self.size > _LONGEST_HEADER:
            raise InvalidInput(
                f"The archive has a header of more than {_LONGEST_HEADER >> 10} KiB, which is the limit."
            )
        member: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return member


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_archive(file: IO[bytes], name: str) -> Iterator[Entry]:
    """Read each entry before asking for the next. Raises InvalidInput if the file is damaged."""
    with _as_damage(name):
        file.seek(0)
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        file.seek(0)
        yield from (entry for entry in (_read_zip if is_zip else _read_tar)(file, name) if entry.name)


@contextlib.contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError) as error:
        why = str(error).splitlines()[0][:200].rstrip(":.") if str(error) else "it ends too soon"
        raise InvalidInput(f"Cannot read {name} as a zip or tar file: {why}.") from None


def _read_zip(file: IO[bytes], name: str) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            written, mode = _zip_name(member), member.external_attr >> 16
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise InvalidInput(f"{name} is protected by a password.", "Pack it without one.")
            if written.startswith("__MACOSX/"):
                continue  # The Finder's notes on each file.
            if written.endswith("/"):
                yield Entry(_tidy(written), Form.FOLDER)
            elif stat.S_ISLNK(mode):
                with archive.open(member) as link:
                    yield Entry(_tidy(written), Form.LINK, target=link.read(_LONGEST_LINK).decode())
            else:
                read = partial(_content, name, partial(archive.open, member))
                yield Entry(_tidy(written), size=member.file_size, read=read, executable=bool(mode & stat.S_IXUSR))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """Some Windows tools write backslashes, and many others write UTF-8 without saying so."""
    written = member.filename
    if not member.flag_bits & _ZIP_UTF8:
        with contextlib.suppress(UnicodeError):
            written = written.encode("cp437").decode()
    return written.replace("\\", "/")


def _read_tar(file: IO[bytes], name: str) -> Iterator[Entry]:
    files: dict[str, tarfile.TarInfo] = {}
    with tarfile.open(fileobj=file, encoding="utf-8", tarinfo=_BoundedMember) as archive:
        for member in archive:
            path = _tidy(member.name)
            if member.isdir():
                yield Entry(path, Form.FOLDER)
            elif member.issym():
                yield Entry(path, Form.LINK, target=member.linkname)
            elif member.isfile() or member.islnk():
                # A hard link becomes a copy, so that it can name nothing but another file of the archive.
                if (stored := files.get(_tidy(member.linkname)) if member.islnk() else member) is None:
                    raise InvalidInput(f"{path[:200]!r} in {name} is a hard link to something outside it.")
                files[path] = stored
                read = partial(_content, name, partial(_open_member, archive, stored))
                yield Entry(path, size=stored.size, read=read, executable=bool(stored.mode & stat.S_IXUSR))
        _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a damaged header for the end, and stops short of the checksum of a compressed file."""
    assert archive.fileobj is not None
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("it is cut short or damaged")
    archive.fileobj.read(BLOCK_BYTES)


def _open_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    file = archive.extractfile(member)
    assert file is not None
    return file


def _content(name: str, open_member: Callable[[], IO[bytes]]) -> Iterator[bytes]:
    with _as_damage(name):
        yield from blocks(open_member)


def _tidy(name: str) -> str:
    """Drops only what cannot change where a name leads, so that `checked` sees every way out."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return ("/" if name.startswith("/") and parts else "") + "/".join(parts)
