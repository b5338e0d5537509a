"""spark-submit --py-files bayes_spark.zip jobs/with_summary.py FILE COMMAND FLAGS

Runs the command and, only if it succeeds, writes its JSON summary to FILE. A scheduler can then
look for that file, and need not trust the exit status of spark-submit.
"""

import io
import sys
from contextlib import redirect_stdout

from bayes_spark.api.addresses import open_address
from bayes_spark.cli.main import run

if __name__ == "__main__":
    file, *arguments = sys.argv[1:]
    with redirect_stdout(io.StringIO()) as summary:
        status = run([*arguments, "--json"])
    if status == 0:
        folder, _, name = file.rpartition("/")
        open_address(folder or ".").write(name, summary.getvalue().encode())
    print(summary.getvalue(), end="")
    sys.exit(status)
