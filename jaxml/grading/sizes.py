"""The data on which a kind of model is checked when the user names none: any size first, then the course's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from jaxml import models
from jaxml.grading.calls import Signature
from jaxml.grading.questions.about_model import AboutModel, Penalty
from jaxml.grading.roles import roles_of, simplified
from jaxml.grading.scenario import BUILT_IN, Scenario, Seeded, binary_network
from jaxml.models import Model


class Sizes(NamedTuple):
    """
    general: the models that such a function may be for, on data of no special size.
    special: sizes that learners write into their code, tried only if the function does not work in general.
    rows:    the row counts of the course's files. Code that mentions one is given that many rows.
    deep:    the Deep Learning Specialization's models, which come first for code in its style.
    """

    general: Sequence[Seeded]
    special: Sequence[Seeded] = ()
    rows: Sequence[int] = ()
    deep: Sequence[Seeded] = ()

    def scenarios(self, signature: Signature) -> Iterator[tuple[Scenario, bool]]:
        """Each with whether it is of a special size."""
        is_for_many = "multi" in simplified(signature.function.name)
        deep = self.deep if _is_in_deep_style(signature) else ()
        for seeded in [*deep, *self.general, *(each for each in self.special if each.features > 1 or not is_for_many)]:
            rows = next((count for count in self.rows if count in signature.mentions), seeded.rows)
            yield seeded._replace(rows=rows).scenario(), seeded in self.special


def _is_in_deep_style(signature: Signature) -> bool:
    """Whether a function takes a cache or the network's output, or keeps W and b apart."""
    roles = {role for slot in signature.slots for role in roles_of(slot.name)}
    return bool(roles & {"cache", "output", "b1"} or signature.mentions & {"b", "b1"})


def _with_features(kind: str, *counts: int) -> list[Seeded]:
    return [Seeded(BUILT_IN[kind], count) for count in counts]


ONE_FEATURE = Sizes(_with_features("linear", 1), rows=(97,))
MANY_FEATURES = Sizes(_with_features("linear", 5), _with_features("linear", 2), (47,))
COURSE_NETWORK = Sizes(_with_features("network", 5), [Seeded(models.network([25]), 400, classes=10)], (5000,))
DEEP_NETWORKS = [
    Seeded(binary_network(hidden, activation))
    for hidden, activation in (([4], "tanh"), ([4, 3], "relu"), ([4], "relu"), ([4], "sigmoid"))
]
SIZES = {
    "linear": Sizes(_with_features("linear", 5), _with_features("linear", 1, 2), (97, 47, 12)),
    "logistic": Sizes(_with_features("logistic", 5), _with_features("logistic", 2, 27, 1), (100, 118, 5000)),
    "network": COURSE_NETWORK._replace(deep=DEEP_NETWORKS),
}


def sizes_for(model: Model) -> Sizes:
    known = [sizes for sizes in SIZES.values() if sizes.general[0].model == model]
    return known[0] if known else Sizes([Seeded(model)])


@dataclass(frozen=True)
class Asking:
    """Some kinds of question, on each size of data in turn or on one scenario. A call gives them in rounds."""

    kinds: Sequence[type[AboutModel]]
    data: Sizes | Scenario
    penalty: Penalty = "if taken"

    def __call__(self, signature: Signature) -> Iterator[list[AboutModel]]:
        scenarios = [(self.data, False)] if isinstance(self.data, Scenario) else self.data.scenarios(signature)
        for scenario, is_special_size in scenarios:
            yield [question_on(kind, scenario, self.penalty, is_special_size) for kind in self.kinds]


@lru_cache(maxsize=256)
def question_on(kind: type[AboutModel], scenario: Scenario, penalty: Penalty, is_special_size: bool) -> AboutModel:
    """One for a whole class, so that the right answers are computed once."""
    return kind(scenario, penalty, is_special_size)
