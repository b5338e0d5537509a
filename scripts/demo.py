"""Will a flight arrive late? Training is a spark-submit job, and the rest run in this process."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from bayes_spark.cli.main import run
from benchmarks.flights import flights

TRAINING = """--input flights --where "month <= 10" --label late --time-column departure \
--update-by month --model model"""
COMMANDS = """
update --input flights --partition month=11 --model model
score --input flights --partition month=12 --model model --output scores --reasons 3 \
--positive true
evaluate --input flights --partition month=12 --model model
explain --input flights --where "id = 111000" --model model --positive true
report --input flights --partition month=12 --model model --output report.html
"""
_MARK = ".bayes-spark-demo"


def main(folder: Path) -> int:
    if (folder / _MARK).exists():
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        print(f"{folder} is not empty. Give the demo a new folder.", file=sys.stderr)
        return 2
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    os.chdir(folder)

    table = flights()
    pq.write_to_dataset(table, "flights", partition_cols=["month"], min_rows_per_group=100_000)
    print(f"Wrote {len(table):,} flights to {folder / 'flights'}, partitioned by month.")
    print(f"\n$ spark-submit jobs/train.py {TRAINING}", flush=True)
    job = Path(__file__).resolve().parents[1] / "jobs" / "train.py"
    local = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    submit = ["spark-submit", "--conf", "spark.log.level=ERROR", str(job), *shlex.split(TRAINING)]
    if status := subprocess.call(submit, env=local):
        return status
    for command in COMMANDS.strip().splitlines():
        print(f"\n$ bayes-spark {command}", flush=True)
        if status := run(shlex.split(command)):
            return status
    print(f"\nOpen {folder / 'report.html'} in a browser to see the evidence.")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
