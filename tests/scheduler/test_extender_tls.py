"""The certificate that the extender and kube-scheduler share."""

import contextlib
import ssl

import pytest
import yaml
from click.testing import CliRunner

from drover.cli.extender import command
from drover.errors import Conflict, Misconfigured
from drover.scheduler.extender.tls import server_context, write_certificate


def run(*flags):
    return CliRunner().invoke(command, flags, catch_exceptions=False).stdout


def certificate_seen(folder, told):
    """By an extender with that folder, of a client with that `tlsConfig`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(told["caFile"])
    if told["certFile"]:
        context.load_cert_chain(told["certFile"], told["keyFile"])
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context.wrap_bio(back, there, server_hostname=told["serverName"])
    server = server_context(folder).wrap_bio(there, back, server_side=True)
    for end in (client, server) * 2:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return server.getpeercert()


def test_only_the_holder_of_the_same_certificate_is_known(tmp_path):
    ours, other = tmp_path / "ours", tmp_path / "other"
    for folder in (ours, other):
        run("--new-certificate", f"--tls-folder={folder}")
    assert (ours / "tls.key").stat().st_mode & 0o077 == 0
    (extender,) = yaml.safe_load(run("--print-config", f"--tls-folder={ours}"))["extenders"]
    assert extender["urlPrefix"] == "https://127.0.0.1:39999/gpushare-scheduler"

    told = extender["tlsConfig"]
    assert certificate_seen(ours, told)
    assert not certificate_seen(ours, told | {"certFile": None})
    with pytest.raises(ssl.SSLCertVerificationError):
        certificate_seen(ours, told | {"certFile": other / "tls.crt", "keyFile": other / "tls.key"})


def test_files_that_are_missing_wrong_or_in_the_way_are_named(tmp_path):
    with pytest.raises(Misconfigured, match="No such file"):
        server_context(tmp_path)
    write_certificate(tmp_path)
    with pytest.raises(Conflict, match="exists already"):
        write_certificate(tmp_path)
    with pytest.raises(Misconfigured, match="Cannot write"):
        write_certificate(tmp_path / "tls.key/below")
    (tmp_path / "tls.key").write_text("")
    with pytest.raises(Misconfigured, match="not a certificate and its key"):
        server_context(tmp_path)
