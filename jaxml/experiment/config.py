"""The config: its keys, their types and their defaults. Values are checked by the code that uses them."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, field

from jaxml.errors import InputError, suggestion
from jaxml.experiment import kinds
from jaxml.training import solvers

MAX_CONFIG_BYTES = 10_000_000


class Section(Struct, forbid_unknown_fields=True, frozen=True):
    pass


class DataSection(Section, frozen=True):
    source: str | None = None
    names: list[str] | None = None
    encoding: str | None = None
    missing_values: list[str | float] | None = None
    target: str | list[str] | None = None
    features: list[str] | None = None
    drop: list[str] = []
    categorical: list[str] = []
    positive: str | bool | int | float | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    user: str | None = None
    item: str | None = None
    add: list[list[str | int | float]] | None = None
    titles: str | None = None
    vocabulary: str | None = None
    missing: str = "fill"
    validation: float | str | None = None
    test: float | str | None = None
    folds: int | None = None
    seed: int = 0


class FeaturesSection(Section, frozen=True):
    degree: int | list[int] = 1
    standardize: bool | list[bool] | None = None
    log: list[str] | None = None


class Range(Section, frozen=True):
    """`count` values from min to max, evenly spaced on a log scale."""

    min: float
    max: float
    count: int


Numbers = float | list[float] | Range


class ModelSection(Section, frozen=True):
    kind: str | list[str] | None = None
    l2: Numbers | str | None = None
    hidden: int | list[int | list[int]] | None = None
    activation: str | list[str] | None = None
    output: str | list[str] | None = None
    init: list | str | None = None
    hyper: dict[str, Numbers] | None = None
    class_weight: str | dict[str, float] | None = None
    threshold: float | str | None = None


class TrainSection(Section, frozen=True):
    optimizer: str | list[str] | None = None
    learning_rate: Numbers | str | None = None
    steps: int | float | list[int | float] | None = None
    seed: int | list[int] = 0
    schedule: str | list[str] = "constant"
    batch_size: int | list[int] | None = None
    tolerance: float | list[float] | None = None
    patience: int | list[int] | None = None
    halving: bool = False
    dtype: str = "float64"
    device: str = "auto"


def _with_declared_settings(base: Any, section: str) -> Any:
    """A section with a key for each further setting that a kind of model or a solver declares for it."""
    keys: Any = []
    for name, setting in (kinds.SETTINGS | solvers.declared_settings()).items():
        if setting.section == section and name not in base.__struct_fields__:
            accepted = Numbers if setting.traced else setting.accepts | GenericAlias(list, setting.accepts)
            keys.append((name, accepted | None, None))
    return msgspec.defstruct(base.__name__, keys, bases=(base,), module=__name__, frozen=True)


if not TYPE_CHECKING:
    ModelSection = _with_declared_settings(ModelSection, "model")
    TrainSection = _with_declared_settings(TrainSection, "train")


class ReportSection(Section, frozen=True):
    format: Literal["png", "svg", "pdf"] = "png"
    learning_curve: bool = False
    image: tuple[int, int] | None = None
    image_order: Literal["rows", "columns"] | None = None


class Expected(Section, frozen=True):
    """A value and how far from it still agrees: `tol` absolutely, `rtol` relatively; by default rtol = 1e-10."""

    value: float | str | list[float]
    tol: float | None = None
    rtol: float | None = None


class Config(Section, frozen=True):
    data: DataSection = field(default_factory=DataSection)
    features: FeaturesSection = field(default_factory=FeaturesSection)
    model: ModelSection = field(default_factory=ModelSection)
    train: TrainSection = field(default_factory=TrainSection)
    report: ReportSection = field(default_factory=ReportSection)
    expect: dict[str, Expected] = {}


_KEYS = {entry.name: entry.type.__struct_fields__ for entry in msgspec.structs.fields(Config) if entry.name != "expect"}


class Request(NamedTuple):
    """A config, and what it cannot hold itself."""

    config: Config
    name: str
    folder: Path | None  # where its file lies; None if it has no file
    table: Any = None  # data given in memory, in place of data.source


def read_request(what: Any, target: Any = None, overrides: Sequence[str] | Mapping[str, Any] = ()) -> Request:
    """`what` is a config file, a dict like one, a data file, a built-in name, or a table in memory."""
    raw: dict[str, Any] = {}
    name, folder, table = "run", None, None
    if isinstance(what, str | os.PathLike):
        path = Path(what)
        name = path.stem
        if path.suffix.lower() == ".toml":
            raw, folder = _read_toml(path), path.parent
        else:
            raw = {"data": {"source": os.fspath(what)}}
    elif isinstance(what, Mapping) and isinstance(what.get("data"), Mapping):
        raw = deepcopy(dict(what))
    elif isinstance(what, tuple) and len(what) == 2 and hasattr(what[0], "shape"):
        raise InputError("This takes one table that holds the target too. For arrays X and y, use jaxml.train.")
    else:
        table = what

    overrides = [overrides] if isinstance(overrides, str) else overrides
    changes = list(overrides.items()) if isinstance(overrides, Mapping) else [_parse(text) for text in overrides]
    for key, value in changes + ([] if target is None else [("data.target", target)]):
        _assign(raw, key, value)
    config = _validated(raw)
    if config.data.source is None and table is None:
        raise InputError('The config names no data. Add a file or a built-in set: [data] source = "houses.csv".')
    return Request(config, name, folder, table)


def changed(config: Config, section: str, **values: Any) -> Config:
    return msgspec.structs.replace(config, **{section: msgspec.structs.replace(getattr(config, section), **values)})


def with_rates(config: Config, rates: Any) -> Config:
    """With other learning rates, and without the expected values, which hold for its own."""
    checked = _validated({"train": {"learning_rate": rates}}).train.learning_rate
    return msgspec.structs.replace(changed(config, "train", learning_rate=checked), expect={})


def has_grid(config: Config) -> bool:
    """Whether a sweep can run it as it is: it lists or searches rates, or has no rate and lists other settings."""
    train, named = config.train, config.model.kind or []
    implied = named or [
        kind
        for kind in kinds.DIRECT_KINDS
        for name in kinds.SETTINGS
        if kinds.takes(kind, name) and getattr(config.model, name)
    ]
    if config.data.user or kinds.DIRECT_KINDS.keys() & ([implied] if isinstance(implied, str) else implied):
        return True  # there is no rate to search for
    if train.learning_rate == "auto" or isinstance(train.learning_rate, list | Range):
        return True
    names = train.optimizer if isinstance(train.optimizer, list) else [train.optimizer]
    rateless = {solver.name for solver in solvers.SOLVERS if not solver.takes("learning_rate")}
    values = (value for section in (config.model, train) for value in msgspec.structs.astuple(section))
    return set(names) <= rateless and any(
        isinstance(value, list | Range) for value in (config.features.degree, *values)
    )


def as_plain(config: Config) -> dict[str, Any]:
    """As dicts and lists, without the keys that are unset."""
    sections = msgspec.to_builtins(config)
    return {name: {k: v for k, v in section.items() if v is not None} for name, section in sections.items()}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes, too large for a config.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, numbers need a digit before the decimal "
            "point, and a Windows path needs single quotes."
        ) from None


def _parse(assignment: str) -> tuple[str, Any]:
    """A value is TOML, or else a string."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"A setting is written KEY=VALUE, as in train.steps=500, not {assignment!r}.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text


def _assign(raw: dict[str, Any], key: str, value: Any) -> None:
    section, _, rest = key.partition(".")
    if not rest and not isinstance(value, dict):
        raise InputError(f"Unknown config key {key!r}. {_near(key, None)}")
    *parents, last = [section, rest.strip("\"'")] if section == "expect" and rest else key.split(".")
    for parent in parents:
        if not isinstance(raw.get(parent), dict):
            raw[parent] = {}
        raw = raw[parent]
    raw[last] = value


def _validated(raw: dict[str, Any]) -> Config:
    for name, section in raw.items():
        if name not in (*_KEYS, "expect"):
            advice = suggestion(name, [*_KEYS, "expect"]) if isinstance(section, dict) else _near(name, None)
            raise InputError(f"Unknown config {'section' if isinstance(section, dict) else 'key'} {name!r}. {advice}")
        for key in section if name in _KEYS and isinstance(section, dict) else ():
            if key not in _KEYS[name]:
                raise InputError(f"Unknown config key '{name}.{key}'. {_near(key, name)}")
    try:
        return msgspec.convert(msgspec.to_builtins(raw, enc_hook=_plain), Config)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at ")
        fault = re.sub(r" \| null|`", "", fault).replace(" | ", " or ").replace("object", "table")
        raise InputError(f"Config key {place.strip('`$.')}: {fault[0].lower()}{fault[1:]}.") from None


def _plain(value: Any) -> Any:
    """Paths and NumPy values in a config that was built in Python."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A config holds only text, numbers and lists, not a {type(value).__name__}.")


def _near(key: str, section: str | None) -> str:
    """The key that was probably meant: the same one in another section, the course's name for it, or a near one."""
    key = {"alpha": "learning_rate", "lr": "learning_rate", "lambda": "l2", "iterations": "steps"}.get(key, key)
    if homes := [f"'{name}.{key}'" for name, keys in _KEYS.items() if key in keys]:
        return f"Did you mean {' or '.join(homes)}?"
    return suggestion(key, _KEYS[section] if section else [f"{name}.{key}" for name in _KEYS for key in _KEYS[name]])
