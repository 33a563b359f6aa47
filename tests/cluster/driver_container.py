"""A stand-in for NVIDIA's driver image, and a node that needs it."""

from drover.bundled import NATIVE
from drover.local.hardware import compiler, nvidia
from drover.local.layers import Layer
from drover.local.programs import cache_folder
from tests.harness.manifests import container, pod

SYSTEM = "ubuntu22.04"
# As NVIDIA's does, it installs the libraries as it starts, and then mounts its whole root on the node.
_INIT = """#!/bin/sh -e
[ "$1" = init ]
cat /host-etc/os-release
mkdir -p /usr/lib64
for name in libnvidia-ml libcuda; do
  cp /drivers/$name.so.1 /usr/lib64/$name.so.$DRIVER_VERSION
  ln -s $name.so.$DRIVER_VERSION /usr/lib64/$name.so.1
done
cp /drivers/nvidia-smi /usr/bin/
mount --make-runbindable /sys
mount --make-private /sys
mount --rbind / /run/nvidia/driver
trap exit TERM
sleep infinity & wait
"""
# The node's own /sys is this machine's, so it is covered first.
_UNFIT = """
umount /node/run/nvidia/driver
mount -t tmpfs none /node/sys/module
mkdir -p /node/sys/module/firmware_class/parameters
touch /node/sys/module/firmware_class/parameters/path
printf 'ID=ubuntu\\nVERSION_ID="22.04"\\n' > /node/etc/os-release
mount -t tmpfs none /node/sys/bus
mkdir -p /node/sys/bus/pci/devices/0000:18:00.0
cd /node/sys/bus/pci/devices/0000:18:00.0
echo 0x10de > vendor; echo 0x030200 > class
"""


def layer():
    """To go on top of an image that has a shell and `mount`."""
    built, files = compiler.build(NATIVE / "nvidia", nvidia.OUTPUTS, cache_folder() / "hardware"), Layer()
    for name in nvidia.OUTPUTS:
        files.add_file(f"drivers/{name}", (built / name).read_bytes(), 0o755)
    files.add_file("usr/local/bin/nvidia-driver", _INIT, 0o755)
    return files.archive()


def take_driver_away(cluster):
    """Leave node1 as it comes from the factory: with the cards on its PCI bus, and nothing else."""
    folders = ("etc", "run", "sys")
    mounts = [{"name": name, "mountPath": f"/node/{name}", "mountPropagation": "Bidirectional"} for name in folders]
    volumes = [{"name": name, "hostPath": {"path": f"/{name}"}} for name in folders]
    main = container(script=f"set -e{_UNFIT}", securityContext={"privileged": True}, volumeMounts=mounts)
    cluster.create(pod("unfit", main, volumes=volumes, nodeName="node1"), "default")
    ended = cluster.pod_in_phase("unfit", "default", "Succeeded", "Failed")
    assert ended["status"]["phase"] == "Succeeded", cluster.log("unfit", "default")
