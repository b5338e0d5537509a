"""What S3 needs beyond Hadoop's file system: an exclusive create, and settings for pyarrow."""

import random
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayes_spark.errors import ConflictError

CONDITIONAL_CREATE = "fs.option.create.conditional.overwrite"
CLAIM_SECONDS = 60.0

# Credential providers that pyarrow's own search also covers, by the end of their class name.
STANDARD_PROVIDERS = {
    "ContainerCredentialsProvider",
    "DefaultAWSCredentialsProviderChain",
    "DefaultCredentialsProvider",
    "EnvironmentVariableCredentialsProvider",
    "IAMInstanceCredentialsProvider",
    "InstanceProfileCredentialsProvider",
    "WebIdentityTokenCredentialsProvider",
    "WebIdentityTokenFileCredentialsProvider",
}
KEY_PROVIDERS = {"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider"}
SECRETS = {"access_key": "access.key", "secret_key": "secret.key", "session_token": "session.token"}

# Settings that change how objects are reached or decoded, in ways that pyarrow would not follow.
HADOOP_ONLY = ("accesspoint.arn", "custom.signers", "delegation.token.binding", "proxy.host")


@dataclass(frozen=True)
class ArrowAccess:
    """Arguments for `pyarrow.fs.S3FileSystem`, to send to tasks. Printing it shows no secret."""

    arguments: Mapping[str, Any] = field(repr=False)


def bucket_settings(file_system: Any) -> dict[str, str]:
    """The `fs.s3a.` settings of an S3AFileSystem, with per-bucket ones and key stores resolved."""
    conf = file_system.getConf()
    settings = dict(conf.getPropsWithPrefix("fs.s3a."))
    for name in SECRETS.values():
        if secret := conf.getPassword(f"fs.s3a.{name}"):
            settings[name] = "".join(secret)
    return {name: value.strip() for name, value in settings.items() if value.strip()}


def arrow_access(settings: Mapping[str, str]) -> ArrowAccess | None:
    """How pyarrow reaches a bucket as s3a does, or None where it cannot."""
    encryption = settings.get("encryption.algorithm") or settings.get(
        "server-side-encryption-algorithm", ""
    )
    credentials = _credentials(settings)
    if credentials is None or encryption == "SSE-C" or encryption.startswith("CSE"):
        return None
    if any(name in settings for name in HADOOP_ONLY):
        return None
    return ArrowAccess({**credentials, **_address(settings)})


def _credentials(settings: Mapping[str, str]) -> dict[str, Any] | None:
    """Follow s3a's list of providers to the first that would answer."""
    keys = {argument: settings[name] for argument, name in SECRETS.items() if name in settings}
    providers = settings.get("aws.credentials.provider", "SimpleAWSCredentialsProvider")
    for provider in providers.split(","):
        name = provider.strip().rpartition(".")[2]
        if name == "AnonymousAWSCredentialsProvider":
            return {"anonymous": True}
        if name in STANDARD_PROVIDERS:
            return {}
        if name not in KEY_PROVIDERS:
            return None
        if "access_key" in keys and "secret_key" in keys:
            return keys
    return None


def _address(settings: Mapping[str, str]) -> dict[str, Any]:
    secure = settings.get("connection.ssl.enabled", "true").lower() == "true"
    scheme, _, host = settings.get("endpoint", "").rpartition("://")
    address: dict[str, Any] = {"scheme": scheme or ("https" if secure else "http")}
    if region := settings.get("endpoint.region"):
        address["region"] = region
    if host and not host.rstrip("/").endswith(".amazonaws.com"):
        address["endpoint_override"] = host.rstrip("/")
        # Without a region, the AWS client would ask the machine's metadata service for one.
        address.setdefault("region", "us-east-1")
    return address


def create_if_absent(file_system: Any, path: Any, content: bytes) -> bool:
    """Write an object unless it exists. Of several writers at once, exactly one gets True.

    s3a's plain `create(overwrite=false)` checks when the stream opens and uploads when it closes,
    so both of two writers can succeed. From Hadoop 3.4.2 it can ask S3 for a conditional upload.
    """
    if not file_system.hasPathCapability(path, CONDITIONAL_CREATE):
        return _create_under_claim(file_system, path, content)
    try:
        _upload(file_system.createFile(path).must(CONDITIONAL_CREATE, True).build(), content)
    except Exception:
        if not file_system.exists(path):
            raise
        # A lost reply makes the client upload again, and fail against its own first upload.
        return _download(file_system, path) == content
    return True


def _create_under_claim(file_system: Any, path: Any, content: bytes) -> bool:
    """Write a claim, list the claims, and go ahead only when alone.

    S3 lists every finished upload, so of two claimants at least one sees the other and steps
    back. A claim lapses after CLAIM_SECONDS by the server's clock, in case its writer was killed.
    """
    give_up = time.monotonic() + 2 * CLAIM_SECONDS
    while (started := time.monotonic()) < give_up:
        claim = path.suffix(f".{uuid.uuid4().hex}.claim")
        _upload(file_system.create(claim, True), b"")
        try:
            alone = not _rival_claims(file_system, path, claim)
            if file_system.exists(path):
                return False
            if alone and time.monotonic() - started < CLAIM_SECONDS / 2:
                _upload(file_system.create(path, True), content)
                return True
        finally:
            file_system.delete(claim, False)
        time.sleep(random.uniform(0, CLAIM_SECONDS / 30))
    raise ConflictError(f"Other runs kept {path.toString()} claimed for too long. Run again.")


def _rival_claims(file_system: Any, path: Any, claim: Any) -> list[str]:
    written = {
        status.getPath().getName(): status.getModificationTime() / 1000
        for status in file_system.globStatus(path.suffix(".*.claim"))
    }
    now = written.pop(claim.getName())
    return [name for name, at in written.items() if now - at < CLAIM_SECONDS]


def _upload(stream: Any, content: bytes) -> None:
    stream.write(content)
    stream.close()


def _download(file_system: Any, path: Any) -> bytes:
    stream = file_system.open(path)
    try:
        return bytes(stream.readAllBytes())
    finally:
        stream.close()
