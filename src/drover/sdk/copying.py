"""Copies files and folders to and from a replica, as a stream of tar. A copy that breaks leaves nothing behind."""

import asyncio
import contextlib
import os
import posixpath
import shutil
import tarfile
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from drover.errors import DroverError, Forbidden, InvalidInput, NotFound
from drover.sdk.entering import Place, Streams, into

_CHUNK_BYTES = 1 << 18
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
_NO_SUCH, _NO_TAR, _CLASH = 66, 127, 65
_NEEDS_TAR = f"command -v tar >/dev/null || exit {_NO_TAR}"
# $1 is the folder and $2 the name. A link that is named is followed, and those inside a folder stay links.
_PACK = f"""{_NEEDS_TAR}
[ -d "$1" ] || exit {_NO_SUCH}
cd "$1" || exit
[ -e "./$2" ] || exit {_NO_SUCH}
if [ -d "./$2" ]; then cd "./$2" && exec tar -cf - .; else exec tar -chf - "./$2"; fi"""
# $1 is the destination and $2 the source's name. The stream ends with a mark, since tar takes some cuts for an end.
# It starts only after the `echo`: a command that ends with input on its way may lose its last words.
_UNPACK = f"""{_NEEDS_TAR}
case $1 in /*) to=$1;; *) to=./$1;; esac
if [ -d "$to" ]; then to=$to/$2; else case $to in */) exit {_NO_SUCH};; esac; fi
[ -d "${{to%/*}}/" ] || exit {_NO_SUCH}
stage=${{to%/*}}/.drover-cp-$$
mkdir "$stage" || exit
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT PIPE TERM
echo
tar -xof - -C "$stage" && [ -e "$stage/end" ] || exit 1
if [ -d "$stage/copy" ] && [ -d "$to" ]; then cp -Rpf "$stage/copy/." "$to"
elif [ -d "$to" ] || {{ [ -d "$stage/copy" ] && [ -e "$to" ]; }}; then exit {_CLASH}
else mv -f "$stage/copy" "$to"; fi && printf %s "$to" """


async def upload(place: Place, source: Path, destination: str) -> str:
    """As `cp -r`: into the destination if that is a folder, or else under its name. Returns where it is."""
    with _local_errors():
        name, real = Path(os.path.abspath(source)).name, source.resolve(strict=True)  # noqa: ASYNC240, PTH100
    said, complaints, ready = bytearray(), bytearray(), asyncio.Event()

    async def hear(data: bytes) -> None:
        said.extend(data)
        ready.set()

    with _pipe() as (reading, writing):
        packing = asyncio.create_task(asyncio.to_thread(_pack, real, writing))
        try:
            streams = Streams(stdin=_chunks(reading, ready), stdout=hear, stderr=into(complaints))
            code = await place.stream(["sh", "-c", _UNPACK, "sh", destination or ".", name], streams)
        finally:
            await asyncio.to_thread(reading.close)
            with _local_errors(), contextlib.suppress(BrokenPipeError):
                await packing
    if code == _NO_SUCH:
        raise NotFound(f"{place.replica} has no folder {posixpath.dirname(destination)}.")
    if code == _CLASH:
        raise InvalidInput(f"One of {source} and its copy in {place.replica} would be a folder, and the other not.")
    _check(place, code, bytes(complaints))
    return posixpath.normpath(os.fsdecode(bytes(said[1:])))


async def download(place: Place, source: str, destination: str | os.PathLike[str]) -> Path:
    """As `upload`, the other way."""
    folder, name = posixpath.split(posixpath.normpath(source))
    target, complaints = _target(destination, name), bytearray()
    with _local_errors(), tempfile.TemporaryDirectory(prefix=".drover-cp-", dir=_beside(target)) as stage:
        with _pipe() as (reading, writing):
            unpacking = asyncio.create_task(asyncio.to_thread(unpack, reading, Path(stage, "copy")))

            async def feed(data: bytes) -> None:
                await asyncio.to_thread(writing.write, data)

            try:
                command = ["sh", "-c", _PACK, "sh", folder if folder.startswith("/") else f"./{folder}", name]
                code = await place.stream(command, Streams(stdout=feed, stderr=into(complaints)))
            except BrokenPipeError:
                code = 0  # Unpacking gave up, and is about to say why.
            finally:
                with contextlib.suppress(BrokenPipeError):
                    await asyncio.to_thread(writing.close)
                await asyncio.gather(unpacking, return_exceptions=True)
        if code == _NO_SUCH:
            raise NotFound(f"{place.replica} has no file or folder {source}.")
        _check(place, code, bytes(complaints))
        root = Path(stage, "copy")
        _move(root if unpacking.result() else root / name, target)
    return target


def unpack(stream: IO[bytes], root: Path) -> bool:
    """Whether it held a folder. Links are made last, so that nothing is written through one; devices are left out."""
    links: list[tuple[Path, str]] = []
    is_folder = False
    root.mkdir()
    try:
        with stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                path = _inside(root, member.name)
                (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
                is_folder |= path == root
                if member.issym():
                    links.append((path, member.linkname))
                elif member.islnk():
                    shutil.copy2(_inside(root, member.linkname), path)
                elif member.isfile() and (content := archive.extractfile(member)):
                    with os.fdopen(os.open(path, _NEW_FILE, member.mode & 0o777 | 0o600), "wb") as file:
                        shutil.copyfileobj(content, file, _CHUNK_BYTES)
                    os.utime(path, (member.mtime, member.mtime))
            while stream.read(_CHUNK_BYTES):
                pass
    except tarfile.TarError as error:
        raise DroverError(f"The copy did not arrive whole: {error}.") from None
    for path, target in links:  # One that has entries under it finds a folder in its place, and fails.
        path.symlink_to(target)
    return is_folder


def _inside(root: Path, name: str) -> Path:
    path = root.joinpath(*PurePosixPath(name).parts)
    if not path.is_relative_to(root) or ".." in path.relative_to(root).parts:
        raise DroverError(f"The replica sent {name[:200]!r}, which would lie outside the copy.")
    return path


def _move(source: Path, target: Path) -> None:
    """Folders are merged, and files replaced. A link that is already there is replaced too, and never followed."""
    folders = [path.is_dir() and not path.is_symlink() for path in (source, target)]
    if all(folders):
        for each in source.iterdir():
            _move(each, target / each.name)
    elif any(folders) and os.path.lexists(target):
        raise InvalidInput(f"One of {target} and its original is a folder, and the other is not.")
    else:
        source.replace(target)


def _target(destination: str | os.PathLike[str], name: str) -> Path:
    path = Path(destination)
    if path.is_dir():
        return path.resolve() if name in ("", ".", "..") else path / name
    if os.fspath(destination).endswith(("/", os.sep)) or not path.parent.is_dir():
        raise NotFound(f"There is no folder {path if path.parent.is_dir() else path.parent} on this machine.")
    return path


def _beside(target: Path) -> Path:
    return (target if target.is_dir() and not target.is_symlink() else target.parent).resolve()


def _pack(source: Path, stream: IO[bytes]) -> None:
    with stream, tarfile.open(fileobj=stream, mode="w|") as archive:
        archive.add(source, "copy")
        archive.addfile(tarfile.TarInfo("end"))


async def _chunks(stream: IO[bytes], ready: asyncio.Event) -> AsyncIterator[bytes]:
    await ready.wait()
    while chunk := await asyncio.to_thread(stream.read, _CHUNK_BYTES):
        yield chunk


@contextlib.contextmanager
def _pipe() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as reader, os.fdopen(writing, "wb") as writer:
        yield reader, writer


@contextlib.contextmanager
def _local_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        form = {FileNotFoundError: NotFound, PermissionError: Forbidden}.get(type(error), DroverError)
        raise form(f"Cannot copy: {error.filename or 'on this machine'}: {error.strerror or error}.") from None


def _check(place: Place, code: int, complaints: bytes) -> None:
    if code == _NO_TAR:
        hint = f"For one file: drover exec JOB -r {place.replica} -- cat FILE > FILE"
        raise NotFound(f"The image of {place.replica} has no tar, which copying needs.", hint)
    if code:
        lines = complaints.decode(errors="replace").strip().splitlines() or [f"tar exited with code {code}"]
        raise DroverError(f"The copy failed in {place.replica}: {' '.join(lines[0].split())[:300]}")
