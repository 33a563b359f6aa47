"""The chart and the C sources: inside the package in a wheel, beside `src/` in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]

CHART = _ROOT / "chart"
NATIVE = _ROOT / "native"
EXEC_HELPER = Path("/opt/drover/libexec/kubectl")  # Where Drover's image has native/kubectl, built.
LIMITER = Path("/opt/drover/lib/libdrover-limiter.so")  # And native/limiter.
