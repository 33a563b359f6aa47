"""Drover declares the driver's interface itself. Where NVIDIA's toolkit is installed, that is checked against it."""

import re
import subprocess
from pathlib import Path

import pytest

from drover.bundled import NATIVE
from tests.limiter.checks import SPIN

pytestmark = pytest.mark.slow

TYPES = (NATIVE / "limiter/cuda_types.h").read_text()


@pytest.fixture(scope="module")
def toolkit():
    found = sorted(Path("/usr/local").glob("cuda-13*/include/cuda.h"))
    return found[-1].parents[1] if found else pytest.skip("CUDA 13's toolkit is not installed")


def cc(toolkit, source, *flags):
    command = ["cc", "-Werror", "-Wno-deprecated-declarations", f"-I{toolkit}/include", f"-I{NATIVE}/nvidia", *flags]
    done = subprocess.run([*command, "-xc", "-"], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_values_and_layouts_are_nvidias(toolkit, tmp_path):
    facts = re.findall(r"\b(CU[A-Z0-9_]+) = ", TYPES) + [f"sizeof({name})" for name in re.findall(r"} (CU\w+);", TYPES)]
    for body, name in re.findall(r"typedef struct {(.*?)} (\w+);", TYPES, re.DOTALL):
        facts += [f"offsetof({name}, {field})" for field in re.findall(r"\b([a-zA-Z]\w*)(?:\[\d+\])?;", body)]
    assert len(facts) > 100
    prints = "".join(f'printf("{fact} %ld\\n", (long)({fact}));\n' for fact in facts)

    def shown(header):
        source = f'#include <stdio.h>\n#include <stddef.h>\n#include "{header}"\nint main() {{ {prints} }}'
        cc(toolkit, source, "-o", tmp_path / "facts")
        return subprocess.run([tmp_path / "facts"], capture_output=True, text=True, check=True).stdout.splitlines()

    assert shown("cuda_types.h") == shown("cuda.h")


def test_each_call_has_the_signature_that_nvidia_gives_its_name_and_version(toolkit):
    rows = "".join((NATIVE / "nvidia" / name).read_text() for name in ("cuda_calls.h", "cuda_more_calls.h"))
    calls = re.findall(r"CALL\((cu\w+), (\w+), (\d+),", rows)
    checks = [
        f"PFN_{name}_v{since}{'_ptsz' * symbol.endswith('_ptsz')} is_{symbol} = {symbol};"
        for symbol, name, since in calls
    ]
    assert len(checks) > 100
    # With the first macro the header declares every version of a call, and ours must agree with each.
    headers = "".join(f'#include "{name}"\n' for name in ("cuda.h", "cudaTypedefs.h"))
    renamed = "".join(f"#undef {name}\n" for name in {name for _, name, _ in calls})
    source = f'#define __CUDA_API_VERSION_INTERNAL\n{headers}{renamed}#include "cuda_more_calls.h"\n'
    cc(toolkit, source + "\n".join(checks), "-fsyntax-only")


def test_the_timed_kernel_assembles_for_a_real_card(toolkit, tmp_path):
    (tmp_path / "spin.ptx").write_bytes(SPIN.rstrip(b"\0"))
    if not (toolkit / "bin/ptxas").exists():
        pytest.skip("the toolkit has no assembler")
    subprocess.run([toolkit / "bin/ptxas", "-arch=sm_75", "spin.ptx"], cwd=tmp_path, check=True)
