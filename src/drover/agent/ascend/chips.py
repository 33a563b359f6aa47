"""Reads a node's chips from DCMI."""

import ipaddress
from collections.abc import Mapping
from ctypes import byref, c_int, c_uint, create_string_buffer
from dataclasses import dataclass
from typing import NamedTuple

from drover.agent.ascend import structs
from drover.agent.ascend.dcmi import Dcmi
from drover.agent.ascend.families import Family, family_of, slice_suffix
from drover.agent.vendor import DriverError

_NPU = 0
_ROCE = 1
_VIRTUAL_DIE = 1
_SUPER_POD = (12, 1)
_ONE_SLICE, _ALL_SLICES = (52, 0), (52, 1)


class Slice(NamedTuple):
    """A static vNPU."""

    number: int  # The N of /dev/vdavinciN.
    suffix: str
    cores: int
    memory_mib: int


class SuperPod(NamedTuple):
    number: int
    server: int
    device: int


@dataclass(frozen=True, kw_only=True)
class Chip:
    address: tuple[int, int]  # Card and place on it: what DCMI and npu-smi take.
    physical: int  # The N of /dev/davinciN, and the number in all that Kubernetes and jobs see.
    family: Family
    name: str
    version: str = ""
    product: str = ""  # Of the card, for inference chips.
    board: int = 0
    cores: int = 0
    memory_mib: int = 0
    bus_id: str = ""
    die: str = ""
    ip: str = ""
    super_pod: SuperPod | None = None
    slices: tuple[Slice, ...] = ()


def read_chips(
    dcmi: Dcmi, known: Mapping[int, Chip], addresses: Mapping[int, str]
) -> tuple[dict[int, Chip], list[str]]:
    """Those that answer, by physical ID, and a sentence on each that does not.

    `addresses` serves for chips whose driver does not tell their port's.
    """
    chips, troubles = {}, []
    for card in dcmi.cards():
        count = dcmi.maybe("device_num_in_card", c_int(), card)
        for place in range(count.value if count else 0):
            try:
                if dcmi.get("device_type", c_int(), card, place).value == _NPU:
                    chip = _read_chip(dcmi, (card, place), known, addresses)
                    chips[chip.physical] = chip
            except DriverError as error:
                troubles.append(f"Chip {place} of Ascend card {card} is not served. {error.message}")
    return chips, troubles


def _read_chip(dcmi: Dcmi, address: tuple[int, int], known: Mapping[int, Chip], addresses: Mapping[int, str]) -> Chip:
    """What a call fails to tell stays as it was known: one bad answer must not make a cut chip whole."""
    logic = c_int()
    dcmi.call("get_device_logic_id", byref(logic), *address)
    physical = dcmi.get("device_phyid_from_logicid", c_uint(), logic.value).value
    info = dcmi.maybe("device_chip_info_v2", structs.ChipInfo(), *address)
    info = info or dcmi.get("device_chip_info", structs.ChipInfo(), *address)
    board = dcmi.maybe("device_board_info", structs.BoardInfo(), *address) or structs.BoardInfo()
    family = family_of(text(info.name), board.board)
    if family.trains:
        memory_mib = dcmi.get("device_hbm_info", structs.HbmInfo(), *address).size_mib
    else:
        memory_mib = dcmi.get("device_memory_info_v3", structs.MemoryInfo(), *address).size_mib
    product = create_string_buffer(64)
    dcmi.answers("get_product_type", *address, product, len(product))
    pcie = dcmi.maybe("device_pcie_info_v2", structs.PcieInfo(), *address)
    die = dcmi.maybe("device_die_v2", structs.DieId(), *address, _VIRTUAL_DIE)
    before = known.get(physical) or Chip(address=address, physical=physical, family=family, name="")
    slices = _read_slices(dcmi, address)
    return Chip(
        address=address,
        physical=physical,
        family=family,
        name=text(info.name),
        version=text(info.version),
        product=text(product.value) or before.product,
        board=board.board or before.board,
        cores=info.cores,
        memory_mib=memory_mib,
        bus_id=f"{pcie.domain:04x}:{pcie.bus:02x}:{pcie.device:02x}.{pcie.function:x}" if pcie else before.bus_id,
        die="-".join(f"{word:08X}" for word in reversed(die.words)) if die else before.die,
        ip=(_read_ip(dcmi, address) or addresses.get(physical, before.ip)) if family.trains else "",
        super_pod=(_read_super_pod(dcmi, address) or before.super_pod) if family is Family.A3 else None,
        slices=before.slices if slices is None else slices,
    )


def _read_ip(dcmi: Dcmi, address: tuple[int, int]) -> str:
    for is_v6 in (0, 1):
        ip, mask = structs.IpAddress(is_v6=is_v6), structs.IpAddress(is_v6=is_v6)
        if dcmi.answers("get_device_ip", *address, _ROCE, 0, byref(ip), byref(mask)) and any(ip.octets):
            return str(ipaddress.ip_address(bytes(ip.octets)[: 16 if ip.is_v6 else 4]))
    return ""


def _read_super_pod(dcmi: Dcmi, address: tuple[int, int]) -> SuperPod | None:
    info = dcmi.inquire(address, _SUPER_POD, structs.SuperPodInfo())
    return SuperPod(info.super_pod, info.server, info.super_device) if info and info.super_pod >= 0 else None


def _read_slices(dcmi: Dcmi, address: tuple[int, int]) -> tuple[Slice, ...] | None:
    """None if the driver does not tell."""
    listed = dcmi.inquire(address, _ALL_SLICES, structs.SliceList())
    return tuple(_read_slice(dcmi, address, number) for number in listed.ids[: listed.count]) if listed else None


def _read_slice(dcmi: Dcmi, address: tuple[int, int], number: int) -> Slice:
    info = dcmi.inquire(address, _ONE_SLICE, structs.SliceInfo(id=number))
    if info is None or (suffix := slice_suffix(text(info.template))) is None:
        raise DriverError(f"The template of its vNPU {number} is unknown.")
    return Slice(number, suffix, round(info.resources.cores), info.resources.memory_mib)


def text(field: bytes) -> str:
    return field.decode(errors="replace").strip()
