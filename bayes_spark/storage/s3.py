"""Spark's settings for s3a, translated for pyarrow. They hold secrets: never log or store them."""

from collections.abc import Mapping
from typing import Any

# Credential providers that pyarrow's own search also covers, by their class's name.
_STANDARD_PROVIDERS = {
    "ContainerCredentialsProvider",
    "DefaultAWSCredentialsProviderChain",
    "DefaultCredentialsProvider",
    "EnvironmentVariableCredentialsProvider",
    "IAMInstanceCredentialsProvider",
    "InstanceProfileCredentialsProvider",
    "WebIdentityTokenCredentialsProvider",
    "WebIdentityTokenFileCredentialsProvider",
}
_KEY_PROVIDERS = {"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider"}
_DEFAULT_PROVIDERS = "SimpleAWSCredentialsProvider,EnvironmentVariableCredentialsProvider"
_KEYS = {"access_key": "access.key", "secret_key": "secret.key", "session_token": "session.token"}
_ENCRYPTION = ("encryption.algorithm", "server-side-encryption-algorithm")
# These change how objects are reached, in ways that pyarrow would not follow.
_HADOOP_ONLY = ("accesspoint.arn", "custom.signers", "delegation.token.binding", "proxy.host")
_ADDRESS = ("endpoint", "endpoint.region", "connection.ssl.enabled")
_NAMES = (*_KEYS.values(), *_ENCRYPTION, *_HADOOP_ONLY, *_ADDRESS, "aws.credentials.provider")


def bucket_settings(spark: Any, bucket: str) -> dict[str, str]:
    """The settings that apply to a bucket, named without `fs.s3a.`."""
    jvm_session = getattr(spark, "_jsparkSession", None)
    hadoop = jvm_session.sessionState().newHadoopConf() if jvm_session else None

    def value(key: str) -> str | None:
        if hadoop is None:
            # A Connect server keeps its credentials to itself, so a client brings its own.
            if key.endswith((*_KEYS.values(), "credentials.provider")):
                return None
            return spark.conf.get(key, None) or spark.conf.get(f"spark.hadoop.{key}", None)
        # This looks in Hadoop's credential stores first, and then among the plain settings.
        return "".join(hadoop.getPassword(key) or "")

    found = {n: value(f"fs.s3a.bucket.{bucket}.{n}") or value(f"fs.s3a.{n}") or "" for n in _NAMES}
    return {name: text.strip() for name, text in found.items() if text.strip()}


def arrow_arguments(settings: Mapping[str, str], writes: bool = False) -> dict[str, Any] | None:
    """Arguments for `pyarrow.fs.S3FileSystem` that do what s3a does, or None if there are none."""
    encryption = next((settings[name] for name in _ENCRYPTION if name in settings), "")
    # S3 decrypts the other kinds by itself, but pyarrow cannot ask for any when it writes.
    if encryption and (writes or encryption == "SSE-C" or encryption.startswith("CSE")):
        return None
    credentials = _credentials(settings)
    if credentials is None or any(name in settings for name in _HADOOP_ONLY):
        return None
    return credentials | _address(settings)


def _credentials(settings: Mapping[str, str]) -> dict[str, Any] | None:
    """Follow s3a's list of providers to the first that would answer."""
    keys = {argument: settings[name] for argument, name in _KEYS.items() if name in settings}
    for provider in settings.get("aws.credentials.provider", _DEFAULT_PROVIDERS).split(","):
        name = provider.strip().rpartition(".")[2]
        if name == "AnonymousAWSCredentialsProvider":
            return {"anonymous": True}
        if name in _STANDARD_PROVIDERS:
            return {}
        if name not in _KEY_PROVIDERS:
            return None
        if "access_key" in keys and "secret_key" in keys:
            return keys
    return None


def _address(settings: Mapping[str, str]) -> dict[str, Any]:
    secure = settings.get("connection.ssl.enabled", "true").lower() == "true"
    scheme, _, host = settings.get("endpoint", "").rstrip("/").rpartition("://")
    address = {"scheme": scheme or ("https" if secure else "http")}
    if region := settings.get("endpoint.region"):
        address["region"] = region
    if host not in ("", "s3.amazonaws.com"):
        address["endpoint_override"] = host
        # Without a region, the AWS client would ask the machine's metadata service for one.
        address.setdefault("region", "us-east-1")
    return address
