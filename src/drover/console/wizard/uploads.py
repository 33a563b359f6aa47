"""Code from the browser. It waits in a folder of the console's until the job is made, or the tab is gone."""

import asyncio
import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from nicegui import ui
from nicegui.elements.upload_files import FileUpload

from drover.archive.reading import is_archive
from drover.console.access import Access
from drover.errors import DroverError, InvalidInput
from drover.objects.uploads import MOST_BYTES
from drover.sdk.parcels import in_words
from drover.sdk.uploads import Uploader

MOST_FILES = 1000  # In one request, which is all that Starlette takes.


class Picker(ui.upload, component="../static/picker.js"):
    def __init__(self, most_bytes: int, on_refused: Callable[[str], object], *, has_bucket: bool) -> None:
        limit = f"{in_words(most_bytes)} and {MOST_FILES:,} files"
        if not has_bucket and most_bytes > MOST_BYTES:
            limit += f", and {in_words(MOST_BYTES)} once compressed"
        super().__init__(max_total_size=most_bytes, max_files=MOST_FILES, label=f"Or drop an archive. Up to {limit}.")
        over = f"That is over the limit of {limit}. Pack it as an archive, or keep the data on a volume."
        self.on("refused", lambda event: on_refused(over if event.args == "limit" else "It did not arrive. Try again."))


class Shelf:
    """Holds one upload. The next takes its place, unless that is refused."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self.summary = ""

    async def put(self, files: Sequence[FileUpload], client: Access) -> Path:
        """Gives the path to submit, once it is known that the cluster would take it."""
        names = [relative_path(file.name) for file in files]
        folder = tempfile.TemporaryDirectory(prefix="drover-upload-")
        try:
            with _without(folder.name):
                code = Path(folder.name, "code")
                for name, file in zip(names, files, strict=True):
                    await _save(file, code / name, name)
                if len(names) == 1 and is_archive(names[0].name):
                    code /= names[0]
                await Uploader(client.kube, contextlib.AsyncExitStack(), {}).try_packing(code)
        except BaseException:
            folder.cleanup()
            raise
        self.clear()
        what = str(names[0]) if len(names) == 1 else f"{len(names):,} files"
        self._folder, self.summary = folder, f"{what}, {in_words(sum(file.size() for file in files))}"
        return code

    def clear(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def hidden(self) -> contextlib.AbstractContextManager[None]:
        """Keeps the console's own folder out of errors."""
        return _without(self._folder.name) if self._folder else contextlib.nullcontext()


def relative_path(sent: str) -> Path:
    name = unquote(sent)
    if {"", ".", ".."} & set(name.split("/")) or "\0" in name:
        raise InvalidInput(f"{name[:200]!r} would lie outside the code's folder.")
    return Path(name)


async def _save(file: FileUpload, path: Path, name: Path) -> None:
    """A browser does not say which files can be run, so each may be."""
    try:
        await file.save(path)
        await asyncio.to_thread(path.chmod, 0o755)
    except OSError as error:
        raise InvalidInput(f"Cannot keep {str(name)[:200]!r}: {error.strerror}.") from None


@contextlib.contextmanager
def _without(folder: str) -> Iterator[None]:
    try:
        yield
    except DroverError as error:
        raise type(error)(error.message.replace(folder, "."), error.hint.replace(folder, ".")) from None
