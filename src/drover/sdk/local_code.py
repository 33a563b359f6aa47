"""Which path of this machine a job takes as its code, if any, and whether it may."""

import contextlib
import os
from pathlib import Path

from drover.errors import InvalidInput
from drover.objects.schema import InvalidField
from drover.objects.sources import CODE_ANNOTATION, REF_ANNOTATION, SECRET_ANNOTATION, Way, read_source
from drover.objects.uploads import NO_UPLOAD_YET


def take_local_path(
    annotations: dict[str, str], code: str | os.PathLike[str] | None, beside: Path | None
) -> Path | None:
    """Applies `code` to a job's annotations, and gives the path to upload, if there is one.

    A manifest may come from anyone. So it names a path only if it was read from a file, in the folder `beside`, and
    only one within that folder or its git repository.
    """
    if isinstance(code, str) and _is_address(code):
        annotations[CODE_ANNOTATION] = code
        return None
    if code is not None:
        if not os.fspath(code):
            raise InvalidInput("The path of the code is empty.", "For the current folder, write a dot.")
        annotations[CODE_ANNOTATION] = NO_UPLOAD_YET
        for stale in (REF_ANNOTATION, SECRET_ANNOTATION):  # They were about the code that this replaces.
            annotations.pop(stale, None)
        return Path(os.path.expanduser(code))  # noqa: PTH111 - an unknown user is then just a path that is not there
    written = annotations.get(CODE_ANNOTATION, "").strip()
    if beside is None or way_of(written) is not Way.LOCAL:
        return None
    annotations[CODE_ANNOTATION] = NO_UPLOAD_YET
    try:
        return local_path_within_project(written, beside, "the manifest's")
    except InvalidInput as error:
        raise InvalidField(("metadata", "annotations", CODE_ANNOTATION), error.message, error.hint) from None


def local_path_within_project(written: str, beside: Path, whose: str = "this file's") -> Path | None:
    """None for an address. Raises InvalidInput, whose message follows the name of the field."""
    if _is_address(written):
        return None
    path = beside / written.replace("\\", "/")
    if not Path(os.path.realpath(path)).is_relative_to(_project(Path(os.path.realpath(beside)))):
        rule = f"leads out of {whose} folder, and of any git repository that holds it"
        raise InvalidInput(rule, "If that is meant, pass it as --code.")
    return path


def _is_address(text: str) -> bool:
    return "://" in text or way_of(text) not in (None, Way.LOCAL)


def _project(folder: Path) -> Path:
    """Some people keep their whole home in git, and that is no project."""
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    return folder if Path(os.path.realpath(Path.home())).is_relative_to(top) else top


def way_of(text: str) -> Way | None:
    with contextlib.suppress(InvalidInput):
        return read_source(text).way
    return None
