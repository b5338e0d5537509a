"""What each scored partition's run saw, as one JSON file beside the scores."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from bayes_spark.features.values import partition_name
from bayes_spark.spark.sql import Scope
from bayes_spark.storage.files import Folder
from bayes_spark.storage.log import to_json

#: Spark, Delta's VACUUM and Iceberg's clean-up all pass over a name that starts with "_".
HOME = "_bayes_spark"
_FOLDER = f"{HOME}/summaries"


def summary_file(partition: str) -> str:
    return f"{_FOLDER}/{quote(partition, safe='=,') or 'all'}.json"


def write_summaries(folder: Folder, summaries: Mapping[str, Any]) -> None:
    for partition, summary in summaries.items():
        folder.write(summary_file(partition), to_json(summary))


def remove_summaries(folder: Folder, scope: Scope) -> None:
    pairs = [partition_name({key: value}) for key, value in scope.items()]
    for file in folder.children(_FOLDER):
        if all(f",{pair}," in f",{unquote(file.removesuffix('.json'))}," for pair in pairs):
            folder.delete(f"{_FOLDER}/{file}")
