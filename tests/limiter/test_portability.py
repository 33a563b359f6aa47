"""The limiter is loaded into every program of images that nobody here has seen."""

import platform
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from drover.local import debian, limiter
from drover.local.hardware import compiler, nvidia
from drover.local.programs import cached
from tests.harness.programs import conda_prefix

pytestmark = pytest.mark.slow

NO_DRIVER = {"LD_LIBRARY_PATH": ""}
FIRST_PROCESS = ("unshare", "--map-root-user", "--pid", "--fork")


def build_driver(cache, *flags):
    arguments = (*flags, *nvidia.OUTPUTS["libcuda.so.1"])
    return compiler.build(limiter.SOURCES.with_name("nvidia"), {"libcuda.so.1": arguments}, cache) / "libcuda.so.1"


def cc(folder, name, source, *flags):
    subprocess.run(["cc", "-o", folder / name, "-xc", "-", "-xnone", *flags], input=source, text=True, check=True)
    return folder / name


def test_it_needs_nothing_but_glibc_2_17(built):
    tables = subprocess.run(["objdump", "-pT", limiter.build(built)], capture_output=True, text=True, check=True).stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.([0-9]+)", tables)) <= 17
    assert all(name.startswith(("libc.so", "ld-linux")) for name in re.findall(r"NEEDED +(\S+)", tables))
    exported = {line.split()[-1] for line in tables.splitlines() if re.search(r" g +D[FO] +\.", line)}
    others = {name for name in exported if not name.startswith(("cu", "nvml"))}
    assert others == {"dlsym", "sigaction", "__asan_default_options"}


def test_it_holds_a_program_of_glibc_2_17_to_its_share(bench, built, tmp_path):
    target = {"x86_64": "64"}.get(machine := platform.machine(), machine)
    root = next(conda_prefix(f"sysroot_linux-{target}=2.17").glob("*-conda-linux-gnu/sysroot"))
    old = (f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-Wl,-rpath-link,{root}/lib64")
    driver = build_driver(built, *old, "-DF_OFD_GETLK=36")
    loader = (root / "lib64/ld-2.17.so", "--library-path", f"{root}/lib64:{driver.parent}")
    done = bench.container().run(*loader, bench.client(*old, driver=driver), "routes")
    assert ({line[-4:] for line in done.stdout.splitlines()}, done.stderr) == ({" 0 2"}, "")

    without_libdl = cc(tmp_path, "plain", "#include <signal.h>\nint main() { return sigaction(10, 0, 0); }", *old)
    assert bench.container().run(*loader, without_libdl).stderr == ""


def test_musl_and_static_programs_never_load_it(bench, tmp_path):
    if not debian.available():
        pytest.skip("musl is taken from Debian's packages")
    unpacked = cached(f"test-musl-{debian.release()}", lambda folder: debian.unpack("musl", [], folder, print), print)
    musl = next(unpacked.glob("root/**/*-linux-musl/libc.so"))
    source = """
        int open(const char *, int, ...);
        long read(int, void *, unsigned long), write(int, const void *, unsigned long);
        void _exit(int);
        void show(void) {
            static char text[4096];
            int file = open("/proc/self/maps", 0);
            for (long length; (length = read(file, text, sizeof text)) > 0;) write(1, text, length);
            _exit(0);
        }"""
    programs = [
        cc(tmp_path, "glibc", source, "-Dshow=main", "-w"),
        cc(tmp_path, "static", source, "-Dshow=main", "-w", "-static"),
        cc(tmp_path, "musl", source, "-Dshow=_start", "-nostdlib", musl, f"-Wl,--dynamic-linker={musl}"),
    ]
    script = 'mount -t tmpfs none /etc && echo "$0" > /etc/ld.so.preload && exec "$1"'
    library = bench.container().env["LD_PRELOAD"]
    runs = [bench.bare.run("unshare", "-rm", "sh", "-c", script, library, program) for program in programs]
    assert [(library in run.stdout, run.stderr) for run in runs] == [(True, ""), (False, ""), (False, "")]
    assert str(musl) in runs[2].stdout


def test_without_a_driver_programs_run_as_they_would_and_find_no_cuda(bench):
    script = """
import ctypes, hashlib
assert not hasattr(ctypes.CDLL(None), "cuInit") and not hasattr(ctypes.CDLL(None), "nvmlDeviceGetMemoryInfo")
assert "limiter" in open("/proc/self/maps").read() and "ledger" not in open("/proc/self/maps").read()
"""
    assert bench.container().run("python", "-c", script, **NO_DRIVER).stderr == ""


def test_dlsym_still_answers_for_its_caller(bench, tmp_path):
    """A wrapper's RTLD_NEXT must start after the wrapper, and not after the limiter."""
    wrapper = """
        #include <dlfcn.h>
        int getppid(void) { int (*next)(void) = dlsym((void *)-1, "getppid"); return next == getppid ? 0 : -next(); }"""
    library = cc(tmp_path, "wrapper.so", wrapper, "-shared", "-fPIC", "-ldl")
    program = cc(tmp_path, "wrapped", "int getppid(void); int main() { return getppid() < 0 ? 0 : 1; }", library)
    bench.container().run(program)


def test_the_driver_is_looked_for_in_the_folder_that_the_pod_names(bench, tmp_path):
    source = '#include <stdio.h>\n__attribute__((weak)) int cuInit(int); int main() { printf("%d", cuInit(0)); }'
    program = cc(tmp_path, "lazy", source, "-fPIC")
    assert bench.container(driver_folder=str(bench.libraries)).run(program, **NO_DRIVER).stdout == "0"
    if not Path("/dev/nvidiactl").exists():
        assert bench.container().run(program, **NO_DRIVER).stdout == "100"


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
def test_it_is_clean_under_the_sanitizers(bench, built, sanitizer):
    flags = (f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-g")
    library, driver = limiter.build(built, *flags), build_driver(built, *flags)
    client = bench.client(*flags, driver=driver)
    for spill in (False, True):
        container = bench.container(compute=99, library=library, spill=spill)
        # Only the program has the sanitizer's runtime, whose memory layout needs fixed addresses on newer kernels.
        preload = f"LD_PRELOAD={container.env.pop('LD_PRELOAD')}"
        done = container.run("setarch", "-R", "env", preload, client, "threads", LD_LIBRARY_PATH=driver.parent)
        assert (done.stdout, done.stderr) == (f"lost 0 refused {int(not spill)}\n", "")


@pytest.mark.parametrize(
    ("before", "outcome"),
    [
        ("assert signal.getsignal(10) is signal.SIG_DFL", (128 + signal.SIGUSR1, "")),
        ("signal.signal(10, lambda *_: print('own handler'))", (0, "own handler\nalive\n")),
        ("signal.signal(10, signal.SIG_IGN)", (0, "alive\n")),
        ("signal.signal(10, signal.signal(10, print))", (128 + signal.SIGUSR1, "")),
        ("os.fork() and exit(print(os.wait()[1]))", (0, f"{signal.SIGUSR1:d}\n")),
    ],
    ids=["no handler", "its own handler", "ignored", "its handler removed", "a child"],
)
def test_signal_10_ends_a_containers_first_process_unless_it_has_other_plans(bench, before, outcome):
    script = f"import os, signal; {before}; os.kill(os.getpid(), 10); print('alive')"
    done = bench.container().run(*FIRST_PROCESS, sys.executable, "-c", script, check=False)
    assert (done.returncode, done.stdout) == outcome, done.stderr


def test_without_the_limiter_the_kernel_spares_that_process(bench):
    assert bench.bare.run(*FIRST_PROCESS, "sh", "-c", "kill -10 $$; echo alive").stdout == "alive\n"
