"""All that the image holds, and how it runs."""

import re
from typing import NamedTuple

from drover.version import VERSION

DEBIAN = "bookworm"
GLIBC = "2_36"
PYTHON = "3.11"
PACKAGES = {
    "python3": "",
    "libstdc++6": "the wheels of numpy and gRPC",
    "ca-certificates": "code from HTTPS and object stores",
    "tzdata": "time zones",
    "netbase": "the names of protocols",
    "media-types": "the console's files",
    "base-files": "/etc/os-release, for scanners",
    "dash": "sh, for MPS and `drover exec`",
    "coreutils": "chroot, for Ascend's tools",
    "tar": "`drover cp`",
    "rsync": "code from rsync",
    "openssh-client": "code from git over SSH",
    "util-linux": "unshare, for MPS",
    "mount": "MPS",
}
LIBRARIES = re.compile(r"(?!.*(perl|gdbm|pam-modules|semanage))(lib|python3|zlib)")
"""Which of the packages that those depend on are taken. The rest serve Debian's installer."""
LEFT_OUT = (
    *(f"usr/share/{name}" for name in ("bash-completion", "info", "lintian", "locale", "man", "zoneinfo/right")),
    "usr/lib/*/gconv",
    "var/lock",
    "var/run",
)
EXTRAS = "server"
SITE_PACKAGES = f"usr/local/lib/python{PYTHON}/dist-packages"
COMMANDS = {
    "drover": ("drover.cli.main", "main"),
    "arena": ("drover.cli.arena.main", "main"),
    "tensorboard": ("tensorboard.main", "run_main"),
}
USER = 65532
SETTINGS = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\ndrover:x:{USER}:{USER}::/tmp:/bin/sh\n",  # ssh insists on an entry.
    "etc/group": f"root:x:0:\ndrover:x:{USER}:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
CONFIG = {
    "User": f"{USER}:{USER}",
    "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", "PYTHONUNBUFFERED=1"],
    "Cmd": ["drover", "--help"],
    "Labels": {"org.opencontainers.image.title": "drover", "org.opencontainers.image.version": VERSION},
}


class Machine(NamedTuple):
    name: str  # As images and Debian spell it.
    uname: str


MACHINES = {each.name: each for each in (Machine("amd64", "x86_64"), Machine("arm64", "aarch64"))}
