"""The layouts in which DCMI answers. What Drover does not read is lumped together."""

from ctypes import Structure, c_char, c_float, c_int32, c_uint8, c_uint16, c_uint32, c_uint64


class ChipInfo(Structure):
    """Of the call's second version. The first leaves the last field alone."""

    _fields_ = (
        ("type", c_char * 32),
        ("name", c_char * 32),
        ("version", c_char * 32),
        ("cores", c_uint32),
        ("npu_name", c_char * 32),
    )


class BoardInfo(Structure):
    _fields_ = (("board", c_uint32), ("_rest", c_uint32 * 3))


class PcieInfo(Structure):
    _fields_ = (
        ("_ids", c_uint32 * 4),
        ("domain", c_int32),
        ("bus", c_uint32),
        ("device", c_uint32),
        ("function", c_uint32),
        ("_reserved", c_uint8 * 32),
    )


class DieId(Structure):
    _fields_ = (("words", c_uint32 * 5),)


class HbmInfo(Structure):
    _fields_ = (("size_mib", c_uint64), ("_megahertz", c_uint32), ("used_mib", c_uint64), ("_rest", c_uint32 * 2))


class MemoryInfo(Structure):
    """Huawei's header says that it has 96 bytes, and the driver writes 112."""

    _fields_ = (("size_mib", c_uint64), ("available_mib", c_uint64), ("_rest", c_uint64 * 12))


class EccInfo(Structure):
    _fields_ = (("_enabled", c_int32), ("single_bit", c_uint32), ("double_bit", c_uint32), ("_rest", c_uint32 * 6))


class IpAddress(Structure):
    _fields_ = (("octets", c_uint8 * 16), ("is_v6", c_int32))


class ProcessInfo(Structure):
    _fields_ = (("pid", c_int32), ("size", c_uint64))


class SuperPodInfo(Structure):
    _fields_ = (
        ("super_device", c_uint32),
        ("_scale", c_uint32),
        ("super_pod", c_int32),
        ("server", c_int32),
        ("_reserved", c_uint32 * 8),
    )


class Resources(Structure):
    _fields_ = (
        ("_base", c_uint64 * 8),
        ("cores", c_float),
        ("_engines", c_uint8 * 20),
        ("memory_mib", c_uint64),
        ("_queues", c_uint8 * 28),
        ("core_percent", c_uint32),
        ("total_kib", c_uint64),
        ("free_kib", c_uint64),
        ("_media", c_uint8 * 72),
    )


class SliceList(Structure):
    _fields_ = (("count", c_uint32), ("ids", c_uint32 * 32), ("_groups", c_uint32 * 2), ("resources", Resources))


class SliceInfo(Structure):
    _fields_ = (
        ("id", c_uint32),
        ("_padding", c_uint32),
        ("template", c_char * 16),
        ("_state", c_uint64 * 3),
        ("resources", Resources),
    )


class EventFilter(Structure):
    """All zeros lets every event through."""

    _fields_ = (("_flags", c_uint64), ("_criteria", c_uint8 * 40))


class Event(Structure):
    _fields_ = (
        ("_type", c_uint64),
        ("code", c_uint32),
        ("logic_id", c_uint16),
        ("_nodes", c_uint8 * 4),
        ("severity", c_uint8),
        ("assertion", c_uint8),
        ("_serials_and_time", c_uint64 * 2),
        ("name", c_char * 256),
        ("_rest", c_uint8 * 64),
    )
