"""The built-in models by name, as a config or a saved model gives them."""

from typing import Any, NamedTuple

from jaxml.data import Dataset
from jaxml.errors import InputError, suggestion
from jaxml.models import KINDS, Model
from jaxml.models.structure import DIRECT, settings_of
from jaxml.settings import ChosenBy, Setting

CUSTOM = "custom"
KIND = Setting("kind", None, traced=False, chosen_by=ChosenBy.HELD_OUT_PREDICTIONS, section="model", noun="model")
SETTINGS = {setting.name: setting for kind in KINDS.values() for setting in settings_of(kind)}
DIRECT_KINDS = {kind: model for kind, make in KINDS.items() if DIRECT in (model := make()).structure}
SHAPING = [name for name, setting in SETTINGS.items() if not setting.traced]


class ModelSpec(NamedTuple):
    """A kind, and the values of those of its settings that shape the model."""

    kind: str
    settings: dict[str, Any]

    def build(self) -> Model:
        return KINDS[known(self.kind)](**self.settings)


def known(kind: str) -> str:
    if kind not in KINDS:
        raise InputError(f"Unknown model.kind {kind!r}. {suggestion(kind, KINDS)}")
    return kind


def takes(kind: str, name: str) -> bool:
    return kind in KINDS and any(setting.name == name for setting in settings_of(KINDS[kind]))


def implied_kind(stated: dict[str, Any]) -> str | None:
    """The kind that was named or, given hidden layers, the one that has them."""
    return known(stated["kind"]) if "kind" in stated else "network" if "hidden" in stated else None


def task_of(stated: dict[str, Any], own_model: Model | None) -> str | None:
    """What the model that was asked for implies about the target, or else its task; None leaves it to the target."""
    kind = implied_kind(stated)
    if own_model is None and (kind is None or (takes(kind, "output") and "output" not in stated)):
        return None
    if own_model is None:
        assert kind is not None
        own_model = ModelSpec(kind, {"output": stated["output"]} if takes(kind, "output") else {}).build()
    return "classification" if own_model.rules.has_classes else own_model.task


def spec_for(stated: dict[str, Any], dataset: Dataset, own_model: Model | None) -> tuple[ModelSpec, str]:
    """The model for this target, and a sentence on why. `stated` has one value for each setting that was given."""
    if own_model is not None:
        return ModelSpec(CUSTOM, {}), f"The model is {own_model.name}, your own."
    classes = dataset.classes
    kind = implied_kind(stated) or ("linear" if classes is None else "logistic" if len(classes) == 2 else "softmax")
    settings = {name: stated.get(name, SETTINGS[name].default) for name in SHAPING if takes(kind, name)}
    if "hidden" not in settings:
        why = "as asked" if "kind" in stated else f"because {dataset.task_reason}"
        shaped = "".join(f" Its {name} is {value}." for name, value in settings.items())
        return ModelSpec(kind, settings), f"The model is {kind}, {why}.{shaped}"
    if isinstance(settings["hidden"], int):
        settings["hidden"] = [settings["hidden"]]
    if "output" not in stated and classes is None:
        settings["output"] = "linear"
    why = "" if "output" in stated else f", because {dataset.task_reason}"
    reason = f"The model is a network with hidden layers {settings['hidden']} and {settings['output']} outputs{why}."
    return ModelSpec(kind, settings), reason
