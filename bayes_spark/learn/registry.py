"""The classifiers by name. Each module has a `LEARNER` or a `SIDE_LEARNER`."""

from importlib import import_module
from typing import TYPE_CHECKING

from bayes_spark.errors import BayesError, suggest

if TYPE_CHECKING:
    from bayes_spark.learn.task import Learner, SideLearner

CLASSIFIERS = {
    "auto": "auto",
    "naive": "classifiers.naive",
    "tan": "classifiers.tan",
    "kdb": "classifiers.kdb",
    "aode": "classifiers.aode",
    "selective": "classifiers.selective",
    "semi-naive": "classifiers.semi_naive",
    "multinet": "classifiers.multinet",
    "joint": "classifiers.joint",
    "gaussian": "classifiers.gaussian",
    "network": "network",
}
SIDE_ROLES = {
    "gaussian": "classifiers.gaussian",
    "text": "classifiers.text",
    "sequence": "classifiers.sequence",
}


def learner(name: str) -> "Learner":
    if name not in CLASSIFIERS:
        raise BayesError(f'There is no classifier "{name}". {suggest(name, CLASSIFIERS)}')
    return import_module(f"{__package__}.{CLASSIFIERS[name]}").LEARNER


def takers(option: str) -> str:
    """The classifiers that honour an option, in words. This imports them all."""
    *others, last = (name for name in CLASSIFIERS if option in learner(name).takes)
    return f"{', '.join(others)} or {last}" if others else last


def side_learner(role: str) -> "SideLearner":
    return import_module(f"{__package__}.{SIDE_ROLES[role]}").SIDE_LEARNER
