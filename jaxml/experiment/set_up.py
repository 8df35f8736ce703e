"""What a config describes: the rows for each purpose, and an experiment for each model and set of features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import jax
import msgspec
import numpy as np

from jaxml.data import Dataset, Features
from jaxml.errors import InputError, suggestion
from jaxml.experiment import kinds, sources
from jaxml.experiment.config import Config, Range, Request, changed
from jaxml.experiment.encoding import DEGREE, STANDARDIZE, Encoding, Recipe, TargetLog
from jaxml.experiment.kinds import ModelSpec
from jaxml.experiment.tasks import TABLE_TASKS, TableTask, table_task
from jaxml.models import Model
from jaxml.models.direct_model import NO_L2
from jaxml.models.structure import DIRECT, LINEAR
from jaxml.settings import Setting
from jaxml.training.grid import Grid, require_few_enough
from jaxml.training.settings import grids_of, stated
from jaxml.training.solver import job_of

# The settings that change the features or the model. Each of their combinations is an experiment of its own.
AXES: dict[str, Setting] = {
    setting.name: setting
    for setting in (kinds.KIND, *(kinds.SETTINGS[name] for name in kinds.SHAPING), DEGREE, STANDARDIZE)
}


@dataclass(frozen=True, eq=False)
class Shared:
    """What all of a config's experiments have in common."""

    request: Request
    config: Config  # with the guesses filled in
    train: Dataset
    validation: Dataset | None
    test: Dataset | None
    init: Any
    target_log: TargetLog
    listed: tuple[str, ...]  # the AXES that were given as lists
    fingerprint: str
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Experiment:
    """One model on one set of features."""

    shared: Shared
    spec: ModelSpec
    model: Model
    degree: int
    standardize: bool
    reason: str  # why this model

    @property
    def train(self) -> Dataset:
        return self.shared.train

    @property
    def classes(self) -> int | None:
        return len(self.train.classes or ()) if self.model.rules.has_classes else None

    @property
    def task(self) -> TableTask:
        return table_task(self.model.task)

    @property
    def is_direct(self) -> bool:
        return DIRECT in self.model.structure

    @property
    def values(self) -> dict[str, Any]:
        """Its value on each of the AXES, or None where that does not apply."""
        own = {"kind": self.spec.kind, "degree": self.degree, "standardize": self.standardize} | self.spec.settings
        return {name: own.get(name) for name in AXES}

    @cached_property
    def recipe(self) -> Recipe:
        shared = self.shared
        logged = [
            name
            for name in shared.train.table.find_all(shared.config.features.log or ())
            if name not in self.train.targets
        ]
        scales_target = self.standardize and self.spec.settings.get("output") == "linear" and shared.init is None
        sparse = LINEAR in self.model.structure and "exact" not in np.ravel(shared.config.train.optimizer or "")
        target = shared.target_log, scales_target
        return Recipe(self.degree, self.standardize, logged, sparse, *target, self.task.unseen_is_unusual)

    @cached_property
    def encoding(self) -> Encoding:
        return self.recipe.fit(self.train)

    @property
    def features(self) -> Features:
        return self.encoding.features

    @cached_property
    def X(self) -> Any:
        return self.features.transform(self.train.table)

    @property
    def y(self) -> np.ndarray:
        return self.encoding.y(self.train)

    @cached_property
    def kept(self) -> dict[str, np.ndarray]:
        return self.task.kept(self)

    @cached_property
    def parameters(self) -> int:
        targets = len(self.train.targets) if self.train.y.ndim > 1 else None
        start = self.model.initial_params(len(self.features.names), self.classes, targets=targets)
        return sum(leaf.size for leaf in jax.tree.leaves(start))

    @property
    def notes(self) -> list[str]:
        notes = [self.reason, *self.shared.notes, *self.features.notes]
        if self.shared.target_log:
            notes.append("The model learns the target's logarithm, so costs and coefficients are in those units.")
        if self.encoding.target is not None:
            notes.append(
                f"The network learns {self.train.target} standardized, so its costs and losses are in those units."
            )
        return notes

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """Those of `jaxml.train` that the config states."""
        config = self.shared.config
        model = {name: value for name, value in msgspec.structs.asdict(config.model).items() if name not in AXES}
        model = {name: value for name, value in model.items() if name not in kinds.SETTINGS or name in self.model.hyper}
        if NO_L2 in self.model.settings and "kind" in self.shared.listed:  # it is for the other kinds
            model["l2"] = None
        given = msgspec.structs.asdict(config.train) | model | {"init": self.shared.init, "threshold": None}
        given = {name: _values(value, name) for name, value in given.items() if value is not None}
        if isinstance(weights := given.get("class_weight"), dict) and self.train.classes:
            given["class_weight"] = {_class_number(label, self.train): weight for label, weight in weights.items()}
        return given | {"classes": self.classes and range(self.classes), "names": self.features.names}

    def grids(self, keywords: dict[str, Any]) -> list[Grid]:
        """Making them also checks the settings."""
        job = job_of(self.model, self.train.y, self.features.is_sparse, keywords.get("device") != "gpu")
        return grids_of(self.model, stated(keywords), job, bool(keywords.get("halving")))


def set_up(request: Request, own_model: Model | None = None) -> list[Experiment]:
    """Read and split the data, and choose the models."""
    config, section = request.config, request.config.data
    if section.folds is not None and section.validation is not None:
        raise InputError("data.folds and data.validation are two ways to hold rows out. Keep one of them.")
    if config.model.init is not None and config.features.standardize is None:
        raise InputError(
            "model.init is in the units of the features, so say which those are: "
            "set features.standardize = false for the data's own units, or true."
        )
    if own_model is None and config.model.kind is None:
        keys = [
            key
            for part in (section, config.model)
            for key, value in msgspec.structs.asdict(part).items()
            if value is not None
        ]
        config = changed(config, "model", kind=next(filter(None, map(_kind_with, keys)), None))
    axes = _axes(config)
    choices = list(_combinations(axes))
    tasks = {kinds.task_of(choice, own_model) for choice in choices} - {None}
    if len(tasks) > 1:
        raise InputError(
            "These models cannot be compared: some predict numbers, and some classes or other things. Keep one sort."
        )
    task = table_task(asked := next(iter(tasks), None))
    for key in (key for other in TABLE_TASKS.values() if other is not task for key in other.keys):
        if getattr(section, key) is not None:
            raise InputError(f"data.{key} is for a {_kind_with(key)}, but the model is another. Leave it out.")
    whole = task.dataset(partial(sources.read_main, request), section, asked)
    rest, test = sources.hold_out(request, task, whole, whole, section.test)
    train, validation = sources.hold_out(request, task, whole, rest, section.validation)

    specs = [kinds.spec_for(choice, whole, own_model) for choice in choices]
    if own_model is None:
        _require_applicable(config, [spec for spec, _ in specs])
    listed = tuple(name for name, values in axes.items() if _is_axis(name, _stated(config, name)))
    guesses = {"kind": specs[0][0].kind} | next((spec.settings for spec, _ in specs if spec.settings), {})
    config = changed(config, "model", **{name: value for name, value in guesses.items() if name not in listed})
    config = changed(
        config, "data", target=whole.target if len(whole.targets) == 1 else list(whole.targets) or section.target
    )
    if config.features.standardize is None:
        config = changed(config, "features", standardize=task.standardizes(whole))

    files = [
        part for part, key in ((validation, section.validation), (test, section.test)) if part and isinstance(key, str)
    ]
    logged = [name for name in whole.table.find_all(config.features.log or ()) if name in whole.targets]
    shifts = [TargetLog.fit(part, logged).shifts for part in (whole, *files)]
    shared = Shared(
        request,
        config,
        train,
        validation,
        test,
        sources.read_init(request, config.model.init),
        TargetLog(tuple(None if None in each else max(each) for each in zip(*shifts, strict=True))),
        listed,
        "-".join(part.table.fingerprint() for part in (whole, *files)),
        [*whole.notes, *(note for part in files for note in part.notes)],
    )
    experiments = {}
    for choice, (spec, reason) in zip(choices, specs, strict=True):
        features: tuple[Any, Any] = choice.get("degree", 1), choice.get("standardize", config.features.standardize)
        experiments[repr((spec, features))] = Experiment(shared, spec, own_model or spec.build(), *features, reason)
    return list(experiments.values())


def _kind_with(key: str) -> str | None:
    """The kind of model with its own solver that a key of [data] or [model] belongs to, and so implies."""
    owners = (
        kind
        for kind, model in kinds.DIRECT_KINDS.items()
        if kinds.takes(kind, key) or key in table_task(model.task).keys
    )
    return next(owners, None)


def _stated(config: Config, name: str) -> Any:
    return getattr(getattr(config, AXES[name].section), name)


def _is_axis(name: str, value: Any) -> bool:
    """Where one value is itself a list, as hidden layers are, only a list of lists is an axis."""
    if not isinstance(value, list):
        return False
    return not isinstance(AXES[name].default, list) or any(isinstance(item, list) for item in value)


def _axes(config: Config) -> dict[str, list[Any]]:
    stated = {name: value for name in AXES if (value := _stated(config, name)) is not None}
    axes = {name: value if _is_axis(name, value) else [value] for name, value in stated.items()}
    for name in (name for name, values in axes.items() if not values):
        raise InputError(f"{AXES[name].section}.{name} must be one value or a list of some, but the list is empty.")
    require_few_enough(int(np.prod([len(values) for values in axes.values()], dtype=float)))
    return axes


def _combinations(axes: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _require_applicable(config: Config, specs: list[ModelSpec]) -> None:
    stated = [name for name in kinds.SETTINGS if getattr(config.model, name) is not None]
    for name in (name for name in stated if not any(name in {*s.settings, *s.build().hyper} for s in specs)):
        kind, chosen = next(kind for kind in kinds.KINDS if kinds.takes(kind, name)), specs[0]
        if kind == chosen.kind:
            shaped = " and ".join(f"{key} = {value!r}" for key, value in chosen.settings.items())
            raise InputError(f"model.{name} has no effect with {shaped}. Leave it out.")
        raise InputError(f"model.{name} is for a {kind}, but the model is {chosen.kind}. Set model.kind = {kind!r}.")


def _class_number(label: str, rows: Dataset) -> int:
    """The keys of a TOML table are text, whatever the labels are."""
    labels = [str(each).lower() for each in rows.classes or ()]
    if label.lower() not in labels:
        raise InputError(f"model.class_weight names {label!r}, which is not a class. {suggestion(label, labels)}")
    return labels.index(label.lower())


def _values(values: Any, key: str) -> Any:
    if key == "hyper":
        return {name: _values(value, name) for name, value in values.items()}
    if not isinstance(values, Range):
        return values
    require_few_enough(values.count)
    if not (0 < values.min <= values.max < np.inf and values.count >= 1):
        raise InputError(f"The range for {key} needs 0 < min ≤ max and a count of 1 or more.")
    return np.geomspace(values.min, values.max, values.count)
