"""A container's command: kept byte for byte through the kubelet, and put under torchrun where that is wanted."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from drover.kinds.containers import literal
from drover.objects.meta import Json

_PYTHON = re.compile(r"python[0-9.]*")
_TORCHRUN = ["-m", "torch.distributed.run"]
_LAUNCHERS = ("torch.distributed", "accelerate", "deepspeed", "horovod", "colossalai")
_PROCESSES = "--nproc_per_node="  # With underscores, which every release of PyTorch takes.
# What only a PyTorchJob tells torchrun through its own variables. The kubelet fills these in.
_PEERS = ("--node_rank=$(RANK)", "--master_addr=$(MASTER_ADDR)", "--master_port=$(MASTER_PORT)")
_TWO_DOLLARS = literal("$$")
_OURS = (_PROCESSES, "--nnodes=", *_PEERS)


def verbatim(text: str) -> str:
    """The kubelet changes only `$(NAME)` and `$$`, so most text can stay readable."""
    return literal(text) if "$(" in text or "$$" in text else text


def words_of(command: str | Sequence[str]) -> list[str]:
    return [verbatim(word) for word in (("sh", "-c", command) if isinstance(command, str) else command)]


def command_of(container: Json) -> list[str]:
    return [*container["command"], *container.get("args", ())] if container.get("command") else []


def set_command(container: Json, words: list[str]) -> None:
    container["command"] = words
    container.pop("args", None)


def is_python(words: Sequence[str]) -> bool:
    """Whether it runs Python, and starts no processes of its own through a well-known launcher."""
    if len(words) < 2 or not _PYTHON.fullmatch(PurePosixPath(words[0]).name):
        return False
    rest = _unbuffered(words[1:])
    return not (rest[:1] == ["-m"] and "".join(rest[1:2]).startswith(_LAUNCHERS))


def under_torchrun(words: Sequence[str], processes: int, nodes: int | None) -> list[str]:
    """`nodes` is for the kinds that do not set torchrun's variables."""
    options = [f"{_PROCESSES}{processes}", *([f"--nnodes={nodes}", *_PEERS] if nodes else [])]
    runner, rest = ["torchrun"], _unbuffered(words[1:])
    if is_python(words) and words[0] not in ("python", "python3"):
        runner = [words[0], *_TORCHRUN]  # That interpreter's own, whichever is on the PATH.
    if is_python(words) and rest[:1] == ["-m"]:
        options, rest = [*options, "--module"], rest[1:]
    elif not is_python(words) or not rest or rest[0].startswith("-"):
        options, rest = [*options, "--no_python"], list(words)
    # Otherwise torchrun stops at an option of the script that could be short for several of its own, such as --log.
    dashes = ["--"] if any(word.startswith("-") for word in rest) else []
    return [*runner, *options, *dashes, *map(past_torchrun, rest)]


def past_torchrun(word: str) -> str:
    """It reads each argument as a template, and so halves `$$` once more after the kubelet has."""
    return word.replace(_TWO_DOLLARS, _TWO_DOLLARS * 2)


def without_torchrun(words: Sequence[str]) -> list[str] | None:
    """What `under_torchrun` was given. None for any other command, even one with the user's own torchrun."""
    direct = list(words[:1]) == ["torchrun"]
    if not direct and list(words[1:3]) != _TORCHRUN:
        return None
    start, rest = ["python" if direct else words[0]], list(words[1 if direct else 3 :])
    if not rest or not rest[0].startswith(_PROCESSES):
        return None
    while rest and rest[0].startswith(_OURS):
        del rest[0]
    if rest[:1] in (["--module"], ["--no_python"]):
        start = [*start, "-m"] if rest.pop(0) == "--module" else []
    rest = [word.replace(_TWO_DOLLARS * 2, _TWO_DOLLARS) for word in (rest[1:] if rest[:1] == ["--"] else rest)]
    return [*start, *rest] if rest and not rest[0].startswith("-") else None


def processes_of(words: Sequence[str]) -> int | None:
    told = next((word.removeprefix(_PROCESSES) for word in words if word.startswith(_PROCESSES)), "")
    return int(told) if told.isdecimal() else None


def _unbuffered(words: Sequence[str]) -> list[str]:
    """torchrun passes `-u` itself."""
    return list(words[1:] if list(words[:1]) == ["-u"] else words)
