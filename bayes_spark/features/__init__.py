"""From raw Arrow columns to small integer codes."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    """`bayes_spark.features` names this package, and also the function of that command."""

    @property
    def __wrapped__(self) -> Any:
        return import_module("bayes_spark.api.features").features

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)


sys.modules[__name__].__class__ = _Callable
