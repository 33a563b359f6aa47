"""A certificate that is its own authority: a component's one caller is told to trust it alone."""

import base64
import os
import ssl
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFE = timedelta(days=3650)
RENEWED_WITH = timedelta(days=90)
_CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Pair:
    certificate: bytes
    key: bytes

    @classmethod
    def issue(cls, host: str, now: datetime, *, for_clients: bool = False) -> "Pair":
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host.partition(".")[0])])
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH, *([ExtendedKeyUsageOID.CLIENT_AUTH] if for_clients else ())]
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - _CLOCK_SKEW)
            .not_valid_after(now + LIFE)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .sign(key, hashes.SHA256())
        )
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        return cls(certificate.public_bytes(Encoding.PEM), private)

    @classmethod
    def read(cls, data: dict[str, str], host: str, now: datetime) -> "Pair | None":
        """From a Secret's data. None unless it is whole, for that host, and good for a while yet."""
        try:
            pair = cls(base64.b64decode(data["tls.crt"]), base64.b64decode(data["tls.key"]))
            certificate = x509.load_pem_x509_certificate(pair.certificate)
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            matches = load_pem_private_key(pair.key, password=None).public_key() == certificate.public_key()
        except (KeyError, TypeError, ValueError, x509.ExtensionNotFound):
            return None
        lasts = now + RENEWED_WITH < certificate.not_valid_after_utc
        return pair if matches and lasts and host in names.get_values_for_type(x509.DNSName) else None

    @property
    def data(self) -> dict[str, str]:
        return {"tls.crt": self.bundle, "tls.key": base64.b64encode(self.key).decode()}

    @property
    def bundle(self) -> str:
        return base64.b64encode(self.certificate).decode()

    def load_into(self, context: ssl.SSLContext) -> None:
        """`ssl` reads only files, and the container has nowhere to write one."""
        with os.fdopen(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(self.certificate + self.key)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
