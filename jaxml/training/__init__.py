"""One training loop for every model, solver and device. It knows `Model` and arrays: no file and no terminal.

Read train.py, loop.py and stopping.py first. docs/architecture.md walks through them.
"""

from jaxml.training.inference import inference
from jaxml.training.monitor import Interrupted, Monitor, Progress
from jaxml.training.result import Result, Run
from jaxml.training.selection.folds import Fold, cross_validate
from jaxml.training.selection.learning_curve import LearningCurve, learning_curve
from jaxml.training.selection.stable_rate import stable_rate
from jaxml.training.train import train

__all__ = [
    "Fold",
    "Interrupted",
    "LearningCurve",
    "Monitor",
    "Progress",
    "Result",
    "Run",
    "cross_validate",
    "inference",
    "learning_curve",
    "stable_rate",
    "train",
]
