"""Signs files in Sigstore's formats, with a certificate that nobody has issued."""

import base64
import datetime
import hashlib
import json

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .inputs import put

# By their numbers in Fulcio's arc: the issuer, the signer, the repository and the build's file.
GITHUB = {
    8: "https://token.actions.githubusercontent.com",
    12: "https://github.com/example/rocm",
    18: "https://github.com/example/rocm/.github/workflows/release.yml@refs/tags/v7",
}
GITLAB = {
    8: "https://gitlab.com",
    12: "https://gitlab.com/group/sub/rocm",
    18: "https://gitlab.com/group/sub/rocm//ci/release.yml@refs/tags/v7",
}
CIRCLECI = {
    8: "https://oidc.circleci.com",
    9: "https://circleci.com/api/v2/projects/a-1/pipeline-definitions/b-2",
}
GOOGLE = {8: "https://accounts.google.com"}
EMAIL = "builder@example.org"


def beside(path, suffix):
    return path.with_name(f"{path.name}.{suffix}")


def attest(path, claims=GITHUB, suffix="publish.attestation"):
    """Writes a PEP 740 attestation beside a file, and returns it."""
    digest = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": path.name, "digest": digest}],
        "predicateType": "https://docs.pypi.org/attestations/publish/v1",
        "predicate": None,
    }
    payload = json.dumps(statement).encode()
    key = ec.generate_private_key(ec.SECP256R1())
    signed = b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(payload), payload)
    attestation = {
        "version": 1,
        "verification_material": {
            "certificate": _base64(_certificate(key, claims)),
            "transparency_entries": [{"logIndex": "1"}],
        },
        "envelope": {
            "statement": _base64(payload),
            "signature": _base64(key.sign(signed, ec.ECDSA(hashes.SHA256()))),
        },
    }
    put(beside(path, suffix), json.dumps(attestation))
    return attestation


def bundle(path):
    digest = _base64(hashlib.sha256(path.read_bytes()).digest())
    signature = {"messageDigest": {"algorithm": "SHA2_256", "digest": digest}, "signature": "AA=="}
    return put(beside(path, "sigstore.json"), json.dumps({"messageSignature": signature}))


def checksum(path):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return put(beside(path, "sha256"), f"{digest.upper()} *{path.name}\r\n")


def _certificate(key, claims):
    name, start = x509.Name([]), datetime.datetime(2026, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start)
    address = x509.SubjectAlternativeName([x509.RFC822Name(EMAIL)])
    builder = builder.add_extension(address, True)
    for number, text in claims.items():
        utf8_string = bytes([12, len(text)]) + text.encode()
        identifier = x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}")
        builder = builder.add_extension(x509.UnrecognizedExtension(identifier, utf8_string), False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)


def _base64(data):
    return base64.b64encode(data).decode()
