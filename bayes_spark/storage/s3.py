"""The plainest settings for s3a, as pyarrow takes them. They hold secrets: never log or store them.

Under any others, Spark's own file system fetches the files.
"""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

_KEYS = {"access_key": "access.key", "secret_key": "secret.key", "session_token": "session.token"}
_ADDRESS = ("endpoint", "endpoint.region", "connection.ssl.enabled")
_PROVIDERS = "aws.credentials.provider"
_KEY_PROVIDERS = {"SimpleAWSCredentialsProvider", "TemporaryAWSCredentialsProvider"}
_ENCRYPTION = ("encryption.algorithm", "server-side-encryption-algorithm")
_UNDERSTOOD = {*_KEYS.values(), *_ADDRESS, _PROVIDERS, "path.style.access"}
#: These make s3a faster or more patient, and change neither who asks nor where.
_HARMLESS = re.compile(
    r"(connection|threads|retry|attempts|committer|multipart|fast\.upload|buffer|block|readahead"
    r"|prefetch|vectored|experimental\.input|directory\.marker|downgrade|paging|socket|max\.total"
    r"|executor)\b"
)
#: A Connect client cannot list the server's settings, so it asks for those that would stop it.
_HADOOP_ONLY = (*_ENCRYPTION, "accesspoint.arn", "custom.signers", "proxy.host", "endpoint.fips")


def bucket_settings(spark: Any, bucket: str) -> dict[str, str]:
    """The settings for a bucket that are not Hadoop's defaults, named without `fs.s3a.`."""
    hadoop = spark._jsparkSession.sessionState().newHadoopConf()
    changed = {
        name: hadoop.get(f"fs.s3a.{name}")
        for name in hadoop.getPropsWithPrefix("fs.s3a.").keySet().toString()[1:-1].split(", ")
        if not _HARMLESS.match(name) or name in _UNDERSTOOD
        if name and list(hadoop.getPropertySources(f"fs.s3a.{name}") or ()) != ["core-default.xml"]
    }
    own = f"bucket.{bucket}."
    settings = {name: value for name, value in changed.items() if not name.startswith("bucket.")}
    settings |= {n.removeprefix(own): value for n, value in changed.items() if n.startswith(own)}
    if store := hadoop.get("hadoop.security.credential.provider.path"):
        settings["security.credential.provider.path"] = store
    return {name: value.strip() for name, value in settings.items() if value and value.strip()}


def arrow_arguments(settings: Mapping[str, str], writes: bool = False) -> dict[str, Any] | None:
    """Arguments for `pyarrow.fs.S3FileSystem` that do what s3a does, or None if that is unsure."""
    others = {name for name in settings if name not in _UNDERSTOOD and not _HARMLESS.match(name)}
    if settings.get("impl") == "org.apache.hadoop.fs.s3a.S3AFileSystem":
        others.remove("impl")
    # S3 decrypts these kinds by itself, but pyarrow cannot ask for any when it writes.
    if not writes and {settings.get(name) for name in _ENCRYPTION} <= {None, "AES256", "SSE-KMS"}:
        others -= {*_ENCRYPTION, "encryption.key", "server-side-encryption.key"}
    keys = {argument: settings[name] for argument, name in _KEYS.items() if name in settings}
    provider = settings.get(_PROVIDERS, "").rpartition(".")[2]
    if others or "access_key" not in keys or "secret_key" not in keys:
        return None
    if provider and (provider not in _KEY_PROVIDERS or "," in settings[_PROVIDERS]):
        return None
    if provider and provider.startswith("Temporary") != ("session_token" in keys):
        return None
    address = _address(settings)
    # pyarrow puts the bucket in the path exactly when it is given an endpoint.
    host = address.get("endpoint_override")
    by_path = settings.get("path.style.access", "").lower() == "true" or _is_numeric(host)
    return keys | address if "region" in address and by_path == bool(host) else None


def client_arguments(spark: Any, bucket: str) -> dict[str, Any] | None:
    """For a Spark Connect client: the server's address for a bucket, and no credentials."""

    def value(name: str) -> str | None:
        keys = (f"fs.s3a.bucket.{bucket}.{name}", f"fs.s3a.{name}")
        found = (spark.conf.get(p + key, None) for key in keys for p in ("", "spark.hadoop."))
        return next(filter(None, found), None)

    if any(value(name) not in (None, "false") for name in _HADOOP_ONLY):
        return None
    return _address({name: found.strip() for name in _ADDRESS if (found := value(name))})


def _address(settings: Mapping[str, str]) -> dict[str, Any]:
    secure = settings.get("connection.ssl.enabled", "true").lower() == "true"
    scheme, _, host = settings.get("endpoint", "").rstrip("/").rpartition("://")
    address = {"scheme": scheme or ("https" if secure else "http")}
    if region := settings.get("endpoint.region"):
        address["region"] = region
    if host not in ("", "s3.amazonaws.com"):
        address["endpoint_override"] = host
        if "amazonaws.com" not in host:
            # Without a region, the AWS client would ask the machine's metadata service for one.
            address.setdefault("region", "us-east-1")
    return address


def _is_numeric(host: str | None) -> bool:
    try:
        return bool(ipaddress.ip_address(urlsplit(f"//{host}").hostname or ""))
    except ValueError:
        return False
