"""Keeps the way in which a job starts its processes in step with its cards: torchrun, or MPI's slots."""

import dataclasses

from drover.sdk.building import commands
from drover.sdk.building.cards import cards_of
from drover.sdk.building.checks import InvalidSpec
from drover.sdk.building.draft import Draft
from drover.sdk.building.layouts import word_of
from drover.sdk.building.spec import JobSpec, RoleSpec


@dataclasses.dataclass(frozen=True)
class Before:
    """How a job was launched until this change."""

    cards: dict[str, int]
    size: int
    torchrun: bool | None  # None if the question never arose.
    processes: int | None  # If that was not one a card.

    @classmethod
    def of(cls, draft: Draft) -> "Before":
        mains = {name: draft.main(name) for name in draft.workers()}
        first = next(iter(mains.values()))
        cards, words = {name: cards_of(main) for name, main in mains.items()}, commands.command_of(first)
        size = sum(map(draft.count, mains))
        if commands.without_torchrun(words) is None:
            declined = commands.is_python(words) and _cards_in_all(draft, cards) > 1
            return cls(cards, size, False if declined else None, None)
        processes = commands.processes_of(words)
        return cls(cards, size, True, None if processes == max(cards_of(first), 1) else processes)


def write_launch(draft: Draft, spec: JobSpec, workers: list[str], before: Before) -> None:
    cards = {name: cards_of(draft.main(name)) for name in workers}
    size = sum(map(draft.count, workers))
    if spec.torchrun and not draft.layout.torch:
        raise InvalidSpec(("torchrun",), "is only for PyTorch")
    if draft.is_mpi:
        if spec.processes or cards != before.cards:
            draft.spec["slotsPerWorker"] = spec.processes or max(*cards.values(), 1)
        return
    if spec.processes and not draft.layout.torch:
        raise InvalidSpec(("processes",), "is only for PyTorch and MPI")
    told = spec.command is not None or spec.torchrun is not None or spec.processes is not None
    if not draft.layout.torch or not (told or spec.roles or (cards, size) != (before.cards, before.size)):
        return

    is_pytorchjob = word_of(draft.kind) == "pytorch"
    for name in workers:
        main, processes = draft.main(name), spec.processes or before.processes or max(cards[name], 1)
        written = commands.command_of(main)
        given = spec.command is not None or (spec.roles.get(name) or RoleSpec()).command is not None
        inner = None if given else commands.without_torchrun(written)
        words, wanted = inner or written, spec.torchrun
        if wanted is None:
            several = processes > 1 or _cards_in_all(draft, cards) > 1
            by_default = before.torchrun if before.torchrun is not None and not spec.processes else several
            wanted = by_default and (inner is not None or commands.is_python(words))
        if wanted and not words:
            raise InvalidSpec(("torchrun",), "needs a command to run")
        if wanted and words[0] != "torchrun":
            commands.set_command(main, commands.under_torchrun(words, processes, None if is_pytorchjob else size))
        elif inner is not None:
            commands.set_command(main, inner)
        elif is_pytorchjob and "elasticPolicy" not in draft.spec and (spec.processes or words[:1] == ["torchrun"]):
            draft.spec["nprocPerNode"] = str(processes)  # For the user's own torchrun.


def _cards_in_all(draft: Draft, cards: dict[str, int]) -> int:
    return sum(draft.count(name) * count for name, count in cards.items())
