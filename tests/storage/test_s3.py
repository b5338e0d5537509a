import pytest

from bayes_spark.storage.s3 import arrow_arguments

KEYS = {"access.key": "AK", "secret.key": "hush"}
SIMPLE = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
INSTANCE = "org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider"


def test_keys_and_endpoint_come_from_the_s3a_settings():
    settings = {**KEYS, "endpoint": "127.0.0.1:9000", "connection.ssl.enabled": "false"}
    assert arrow_arguments(settings) == {
        "access_key": "AK",
        "secret_key": "hush",
        "scheme": "http",
        "endpoint_override": "127.0.0.1:9000",
        "region": "us-east-1",
    }


def test_pyarrow_reads_an_encrypted_bucket_and_never_writes_to_it_unencrypted():
    settings = {**KEYS, "encryption.algorithm": "SSE-KMS"}
    assert arrow_arguments(settings)["access_key"] == "AK"
    assert arrow_arguments(settings, writes=True) is None


@pytest.mark.parametrize(
    ("providers", "keys", "uses_keys"),
    [
        (f"{SIMPLE},\n {INSTANCE}", KEYS, True),
        (f"{SIMPLE},\n {INSTANCE}", {}, False),
        (f"{INSTANCE},{SIMPLE}", KEYS, False),
    ],
)
def test_the_first_provider_that_would_answer_decides(providers, keys, uses_keys):
    access = arrow_arguments({**keys, "aws.credentials.provider": providers})
    assert ("secret_key" in access) == uses_keys


@pytest.mark.parametrize(
    "setting",
    [
        {"aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"},
        {"encryption.algorithm": "SSE-C"},
        {"server-side-encryption-algorithm": "CSE-KMS"},
        {"proxy.host": "127.0.0.1"},
    ],
)
def test_settings_that_pyarrow_cannot_follow_leave_the_reading_to_spark(setting):
    assert arrow_arguments({**KEYS, **setting}) is None
