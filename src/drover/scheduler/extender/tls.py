"""Closes the extender's port. It and kube-scheduler hold the same certificate, and each trusts that one alone.

So there is no authority whose other certificates, such as those of a cluster's users, would be let in too.
"""

import os
import ssl
from datetime import UTC, datetime
from pathlib import Path

from drover.errors import Conflict, Misconfigured
from drover.kube.certificate import Pair
from drover.scheduler.extender.configuration import CERTIFICATE_FILE, KEY_FILE, SERVER_NAME


def write_certificate(folder: Path) -> None:
    certificate, key = folder / CERTIFICATE_FILE, folder / KEY_FILE
    if os.path.lexists(certificate):
        hint = "Every kube-scheduler and extender needs the same one. To replace it, delete that file first."
        raise Conflict(f"{certificate} exists already.", hint)
    pair = Pair.issue(SERVER_NAME, datetime.now(UTC), for_clients=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        key.unlink(missing_ok=True)
        key.touch(0o600, exist_ok=False)
        key.write_bytes(pair.key)
        certificate.write_bytes(pair.certificate)
    except OSError as error:
        raise Misconfigured(f"Cannot write to {folder}: {error.strerror}.", "Name another --tls-folder.") from None


def server_context(folder: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_OPTIONAL  # The kubelet's probes show none. The server asks for it with each verb.
    try:
        context.load_cert_chain(folder / CERTIFICATE_FILE, folder / KEY_FILE, password="")
        context.load_verify_locations(folder / CERTIFICATE_FILE)
    except OSError as error:
        why = "they are not a certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        hint = f"To make them: drover extender --new-certificate --tls-folder {folder}"
        raise Misconfigured(f"Cannot use {CERTIFICATE_FILE} and {KEY_FILE} in {folder}: {why}.", hint) from None
    return context
