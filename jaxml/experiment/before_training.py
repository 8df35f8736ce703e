"""What is settled before any training: that the settings can be followed, and whether they call for folds."""

from jaxml.errors import InputError
from jaxml.experiment.set_up import Experiment
from jaxml.training.options import Options
from jaxml.training.settings import needs_held_out_rows
from jaxml.training.solver import Solver


def check(experiments: list[Experiment]) -> None:
    """Refuse bad settings before anything is created."""
    for experiment in experiments:
        Options.of(experiment.keywords)
        grids = experiment.grids(experiment.keywords)
        if experiment.is_direct:
            _check_direct(experiment, grids[0].solver)
    shared = experiments[0].shared
    if shared.config.train.patience is not None and shared.validation is None and not needs_folds(experiments):
        raise InputError("patience watches the validation loss, so it needs validation data, or data.folds.")
    if (threshold := shared.config.model.threshold) is not None:
        if experiments[0].classes != 2:
            raise InputError("model.threshold is for a target with two classes. Leave it out.")
        if threshold != "f1" and not (isinstance(threshold, float) and 0 < threshold < 1):
            raise InputError(f"model.threshold is a probability between 0 and 1, or 'f1', not {threshold!r}.")


def _check_direct(experiment: Experiment, solver: Solver) -> None:
    config, model = experiment.shared.config, experiment.model
    for key, is_stated in (
        ("model.threshold", config.model.threshold),
        ("report.learning_curve", config.report.learning_curve and not model.rules.needs_y),
    ):
        if is_stated:
            raise InputError(f"The {model.name} model takes no {key}. Leave it out.")
    if not model.rules.needs_y and {"degree", "standardize"} & set(experiment.shared.listed):
        raise InputError(
            f"The {model.name} model's cost is in the features' units, so give degree and standardize one value each."
        )
    if model.rules.takes_pairs and (experiment.standardize or experiment.degree > 1):
        raise InputError("A user or an item is no measurement, so leave out features.standardize and features.degree.")
    solver.require_room(model, len(experiment.train), len(experiment.features.names))
    assert experiment.kept is not None  # any other file that it needs is read before training


def needs_folds(experiments: list[Experiment]) -> bool:
    if experiments[0].shared.validation is not None:
        return False
    if experiments[0].shared.config.data.folds is not None or len(experiments) > 1:
        return True
    keywords = {
        name: value for name, value in experiments[0].keywords.items() if name != "l2" or not isinstance(value, str)
    }
    return needs_held_out_rows(experiments[0].grids(keywords))
