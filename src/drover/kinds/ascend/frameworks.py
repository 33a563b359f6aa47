"""How each framework that an AscendJob can run is told who its peers are."""

from collections.abc import Callable
from typing import NamedTuple

from drover.kinds import podspec
from drover.objects.meta import Json

Environment = dict[str, str | Json]


class Seat(NamedTuple):
    """One pod's place in its job."""

    leads: bool
    rank: int
    chips: int
    chips_in_all: int
    leader_address: str
    leader_port: int


class Framework(NamedTuple):
    leader: str  # The replica type that the others meet at.
    environment: Callable[[Seat], Environment]


def _pytorch(seat: Seat) -> Environment:
    return {
        "MASTER_ADDR": seat.leader_address,
        "MASTER_PORT": str(seat.leader_port),
        "RANK": str(seat.rank),
        "WORLD_SIZE": str(seat.chips_in_all),
        "LOCAL_WORLD_SIZE": str(seat.chips),
        "LOCAL_RANK": ",".join(map(str, range(seat.chips))),
    }


def _mindspore(seat: Seat) -> Environment:
    return {
        "MS_SCHED_HOST": _listening_address(seat),
        "MS_SCHED_PORT": str(seat.leader_port),
        "MS_ROLE": "MS_SCHED" if seat.leads else "MS_WORKER",
        "MS_NODE_RANK": str(seat.rank),
        "MS_WORKER_NUM": str(seat.chips_in_all),
        "MS_LOCAL_WORKER": str(seat.chips),
        "MS_SERVER_NUM": "0",
    }


def _tensorflow(seat: Seat) -> Environment:
    return {
        "CM_CHIEF_IP": _listening_address(seat),
        "CM_CHIEF_PORT": str(seat.leader_port),
        "CM_CHIEF_DEVICE": "0",
        "CM_WORKER_IP": podspec.from_field("status.podIP"),
        "CM_RANK": str(seat.rank),
        "CM_WORKER_SIZE": str(seat.chips_in_all),
        "CM_LOCAL_WORKER": str(seat.chips),
    }


def _listening_address(seat: Seat) -> str | Json:
    """These leaders bind the address that they are told, which a Service's is not theirs to do."""
    return podspec.from_field("status.podIP") if seat.leads else seat.leader_address


MINDSPORE = "mindspore"
FRAMEWORKS = {
    "pytorch": Framework("Master", _pytorch),
    MINDSPORE: Framework("Scheduler", _mindspore),
    "tensorflow": Framework("Chief", _tensorflow),
}
