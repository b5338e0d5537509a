import pytest

from bayes_spark.storage.s3 import arrow_arguments

KEYS = {"access.key": "AK", "secret.key": "hush"}
PLAIN = {**KEYS, "endpoint.region": "eu-west-1"}
SIMPLE = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
INSTANCE = "org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider"


def test_keys_and_endpoint_come_from_the_s3a_settings():
    settings = {**KEYS, "endpoint": "127.0.0.1:9000", "connection.ssl.enabled": "false"}
    assert arrow_arguments(
        settings | {"threads.max": "64", "aws.credentials.provider": SIMPLE}
    ) == {
        "access_key": "AK",
        "secret_key": "hush",
        "scheme": "http",
        "endpoint_override": "127.0.0.1:9000",
        "region": "us-east-1",
    }


def test_pyarrow_reads_an_encrypted_bucket_and_never_writes_to_it_unencrypted():
    settings = {**PLAIN, "encryption.algorithm": "SSE-KMS"}
    assert arrow_arguments(settings)["access_key"] == "AK"
    assert arrow_arguments(settings, writes=True) is None


@pytest.mark.parametrize(
    "setting",
    [
        {"aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"},
        {"aws.credentials.provider": f"{INSTANCE},{SIMPLE}"},
        {"aws.credentials.provider": SIMPLE, "session.token": "unused"},
        {"security.credential.provider.path": "jceks://file/keys.jceks"},
        {"encryption.algorithm": "SSE-C"},
        {"server-side-encryption-algorithm": "CSE-KMS"},
        {"proxy.host": "127.0.0.1"},
        {"requester.pays.enabled": "true"},
        {"endpoint.fips": "true"},
        {"path.style.access": "true"},
        {"endpoint": "store.example"},
        {"a.setting.of.a.later.hadoop": "true"},
    ],
)
def test_any_other_setting_leaves_the_fetching_to_spark(setting):
    assert arrow_arguments(PLAIN) is not None
    assert arrow_arguments(PLAIN | setting) is None


def test_neither_credentials_nor_a_region_are_searched_for():
    regional = {"endpoint": "s3.eu-west-1.amazonaws.com", "path.style.access": "true"}
    for settings in ({"endpoint.region": "eu-west-1"}, KEYS, KEYS | regional):
        assert arrow_arguments(settings) is None
