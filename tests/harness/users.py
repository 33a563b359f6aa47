"""Ordinary users, as the API server knows them: by a certificate that the cluster signed."""

import base64
import json
import uuid

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID

from tests.harness.waiting import until

_RBAC = "rbac.authorization.k8s.io"


def user_kubeconfig(cluster, namespace, name, groups=(), *, role="edit"):
    """The path of a kubeconfig that starts in `namespace`, for a user who has the ClusterRole `role` there alone."""
    unique = f"user-{uuid.uuid4().hex[:8]}"
    binding = {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "RoleBinding",
        "metadata": {"name": unique},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": name}],
    }
    cluster.create(binding, namespace)
    config = json.loads(cluster.kubectl("config", "view", "--raw", "--flatten", "--minify", "-o", "json").stdout)
    config["users"] = [{"name": name, "user": _credentials(cluster, unique, name, groups)}]
    config["contexts"][0]["context"] |= {"user": name, "namespace": namespace}
    path = cluster.home / f"{unique}.kubeconfig"
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return path


def _credentials(cluster, unique, name, groups):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    subject.append(x509.NameAttribute(NameOID.COMMON_NAME, name))
    request = x509.CertificateSigningRequestBuilder(x509.Name(subject)).sign(key, hashes.SHA256())
    spec = {
        "request": base64.b64encode(request.public_bytes(Encoding.PEM)).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "usages": ["client auth"],
    }
    kind = "CertificateSigningRequest"
    cluster.create({"apiVersion": "certificates.k8s.io/v1", "kind": kind, "metadata": {"name": unique}, "spec": spec})
    cluster.kubectl("certificate", "approve", unique)
    signed = until(lambda: cluster.get(kind, unique)["status"].get("certificate"), what=f"{name}'s certificate")
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return {"client-certificate-data": signed, "client-key-data": base64.b64encode(private).decode()}
