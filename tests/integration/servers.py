"""Start and stop the programs that the integration tests talk to, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).resolve().parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"
ACCESS_KEY, SECRET_KEY = "test-access-key-4471", "test-secret-key-9023"

ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_HOME": str(SPARK_HOME),
    "SPARK_LOCAL_IP": HOST,
}

# With tiny tables, starting up and planning are the whole cost.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SMALL_SPARK = {
    "spark.driver.host": HOST,
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def script(name, *arguments):
    """What one of the project's scripts prints."""
    command = [ROOT / "scripts" / name, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def run(command, expect=0, **options):
    """Run a command to its end, and return its stdout. A failure shows all its output."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes, **options) as process:
        try:
            out, err = process.communicate(timeout=400)
        except subprocess.TimeoutExpired:
            kill_with_children(process.pid)
            out, err = process.communicate()
    assert process.returncode == expect, f"{out[-6000:]}\n{err[-6000:]}"
    return out


def install(folder, *requirements):
    """A new environment with only these packages, at the versions that the tests run with."""
    uv = Path(script("environment", "dev")) / "bin/uv"
    pins = ROOT / f"requirements/{os.environ.get('BAYES_SPARK_ENVIRONMENT', 'dev')}.txt"
    run([uv, "venv", "--python", sys.executable, folder])
    run([ROOT / "scripts/install", uv, folder, "--constraints", pins, *requirements])
    return folder


def settings_of(venv, conf_folder):
    """The variables of a shell in which that environment is all there is of Spark and of us."""
    conf_folder.mkdir(exist_ok=True)
    lines = (f"{name} {value}\n" for name, value in SMALL_SPARK.items())
    (conf_folder / "spark-defaults.conf").write_text("".join(lines))
    ours = ("PYTHONPATH", "SPARK_HOME", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if name not in ours} | {
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": str(venv / "bin/python"),
        "SPARK_CONF_DIR": str(conf_folder),
    }


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(answer, what, seconds=180):
    """The first true result of `answer()`. A refused connection means "not yet"."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := answer():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"Waited {seconds} s for {what}")


def request(url, method="GET"):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, method=method), timeout=30) as response:
        return response.read() or b" "


def kill_with_children(pid):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def running(command, log, **options):
    with open(log, "w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_with_children(process.pid)
        process.wait()


@contextmanager
def s3_server(programs, folder):
    """moto's S3 with one bucket, "lake". Yields the endpoint."""
    port = free_port()
    with running([programs / "moto_server", "-H", HOST, "-p", str(port)], folder / "s3.log"):
        endpoint = f"http://{HOST}:{port}"
        wait_for(lambda: request(f"{endpoint}/lake", "PUT"), "the S3 server")
        yield endpoint


@contextmanager
def standalone_cluster(folder):
    """A master and two workers of one core each. Yields the master's URL."""
    port, status_port = free_port(), free_port()
    url = f"spark://{HOST}:{port}"
    options = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
    environment = {**os.environ, "SPARK_DAEMON_JAVA_OPTS": options}

    def daemon(name, role, *arguments):
        main = f"org.apache.spark.deploy.{role.lower()}.{role}"
        command = [SPARK_HOME / "bin/spark-class", main, "--host", HOST, *map(str, arguments)]
        return running(command, folder / f"{name}.log", env=environment)

    def workers_alive():
        return json.loads(request(f"http://{HOST}:{status_port}/json/"))["aliveworkers"]

    with ExitStack() as stack:
        stack.enter_context(daemon("master", "Master", "--port", port, "--webui-port", status_port))
        wait_for(lambda: workers_alive() == 0, "the master")
        size = ("--cores", 1, "--memory", "1g", "--webui-port", 0)
        for name in ("first", "second"):
            stack.enter_context(daemon(name, "Worker", *size, "--work-dir", folder / name, url))
        wait_for(lambda: workers_alive() == 2, "two workers")
        yield url


def connector_settings(warehouse):
    """Delta Lake in Spark's own catalog, and Iceberg in a catalog called "ice"."""
    jars = script("jars", ".".join(pyspark.__version__.split(".")[:2])).split(",")
    return {
        **SMALL_SPARK,
        "spark.jars": ",".join(f"local:{jar}" for jar in jars),  # "local:" is never copied
        "spark.sql.warehouse.dir": str(warehouse / "spark"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(warehouse / "ice"),
    }


def s3_settings(endpoint):
    settings = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": ACCESS_KEY,
        "secret.key": SECRET_KEY,
    }
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in settings.items()}
