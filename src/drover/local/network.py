"""The cluster's network: a bridge that joins the nodes, a route to each node's pods, and the way out.

All of it lies in the cluster's own namespaces, so the addresses never meet the host's or another cluster's.
"""

import os
import subprocess
import threading
from pathlib import Path

from pyroute2 import IPRoute

from drover.local.process import Program
from drover.local.programs import Programs

GATEWAY = "10.213.0.1"
"""The bridge's address, where the API server, DNS and the registry listen."""
PODS = "10.214.0.0/16"
SERVICES = "10.215.0.0/16"
API_SERVICE = "10.215.0.1"
UPLINK_DNS = "10.216.0.3"
_UPLINK = "10.216.0.0/24"
_MASQUERADE = """
table ip uplink {
    chain postrouting { type nat hook postrouting priority srcnat; oifname "uplink" masquerade; }
}
"""


def node_address(number: int) -> str:
    return f"10.213.0.{10 + number}"


def pod_range(number: int) -> str:
    return f"10.214.{number}.0/24"


def create_bridge() -> None:
    with IPRoute() as links:
        links.link("add", ifname="bridge", kind="bridge", address=_hardware_address(0))
        _configure(links, "bridge", GATEWAY)


def attach_node(number: int, thread: threading.Thread) -> None:
    """Join the network namespace of `thread` to the bridge. Its end of the cable is `eth0`."""
    name = f"node{number}"
    namespace = os.open(f"/proc/self/task/{thread.native_id}/ns/net", os.O_RDONLY)
    try:
        with IPRoute() as links:
            peer = {"ifname": "eth0", "net_ns_fd": namespace, "address": _hardware_address(number)}
            links.link("add", ifname=name, kind="veth", peer=peer)
            links.link("set", index=_index(links, name), master=_index(links, "bridge"), state="up")
            links.route("replace", dst=pod_range(number), gateway=node_address(number))
    finally:
        os.close(namespace)


def detach_node(number: int) -> None:
    with IPRoute() as links:
        for index in links.link_lookup(ifname=f"node{number}"):
            links.link("del", index=index)


def cut_node(number: int) -> None:
    """The node's link stays up, so its packets vanish as they do behind a dead switch."""
    with IPRoute() as links:
        links.link("set", index=_index(links, f"node{number}"), master=0)


def join_node(number: int) -> None:
    with IPRoute() as links:
        links.link("set", index=_index(links, f"node{number}"), master=_index(links, "bridge"))


def configure_node(number: int) -> None:
    """Call it in the node's namespace."""
    with IPRoute() as links:
        _configure(links, "eth0", node_address(number))
        links.route("add", dst="0.0.0.0/0", gateway=GATEWAY)


def masquerade(programs: Programs) -> None:
    """The uplink answers only its own address, so pods borrow that."""
    subprocess.run([programs.find("nft"), "-f", "-"], input=_MASQUERADE, text=True, check=True)


def uplink() -> Program:
    """Turns the cluster's packets into ordinary connections. It runs in the host's network namespace."""

    async def serves() -> bool:
        return _has_default_route()

    command = [
        "slirp4netns",
        "--configure",
        "--disable-host-loopback",
        f"--cidr={_UPLINK}",
        "--netns-type=path",
        f"/proc/{os.getpid()}/ns/net",
        "uplink",
    ]
    return Program("uplink", command, serves)


def _configure(links: IPRoute, name: str, address: str) -> None:
    links.link("set", index=_index(links, "lo"), state="up")
    links.addr("add", index=_index(links, name), address=address, prefixlen=24)
    links.link("set", index=_index(links, name), state="up")
    settings = Path("/proc/sys/net/ipv4")
    (settings / "ip_forward").write_text("1")
    # Without a way out, every attempt must hear "unreachable" at once, not only the first few.
    (settings / "icmp_ratemask").write_text("0")
    for interface in ("all", name):
        (settings / "conf" / interface / "send_redirects").write_text("0")


def _hardware_address(number: int) -> str:
    """The same at every boot, since neighbours remember it. A bridge without its own would borrow a node's."""
    return f"02:00:0a:d5:00:{number:02x}"


def _index(links: IPRoute, name: str) -> int:
    return int(links.link_lookup(ifname=name)[0])


def _has_default_route() -> bool:
    return "uplink\t00000000" in Path("/proc/self/net/route").read_text()
