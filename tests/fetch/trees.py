"""Folders and archives as plain data, and servers on the loopback."""

import contextlib
import io
import socket
import subprocess
import tarfile
import threading
import zipfile

from tests.harness.waiting import until


def plant(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def tree(root):
    """A link is shown as `-> TARGET`."""
    paths = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
    return {str(p.relative_to(root)): f"-> {p.readlink()}" if p.is_symlink() else p.read_text() for p in paths}


def tar(*members, mode="w"):
    """Each is a name and its text, or `-> TARGET` for a link, or `=> TARGET` for a hard link."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, text in members:
            header = tarfile.TarInfo(name)
            if text[:3] in ("-> ", "=> "):
                header.type, header.linkname = tarfile.SYMTYPE if text[0] == "-" else tarfile.LNKTYPE, text[3:]
            else:
                header.size = len(text)
            archive.addfile(header, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members:
            archive.writestr(name, text)
    return buffer.getvalue()


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def daemon(*command):
    """Runs a program that takes `--port`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*map(str, command), f"--port={port}"], stdin=subprocess.DEVNULL) as process:
        try:
            until(listens)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()
