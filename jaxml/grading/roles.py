"""What a name in a learner's function may stand for."""

import re
from collections.abc import Mapping

# Patterns for a name in lower case and without underscores. A name may fit several, and trial then decides.
ROLES = {
    "X": "xs?|xx|features?|inputs?|data|x(b|bias|ones|aug|norm|poly|mapped|scaled|new|test)",
    "y": "ys?|labels?|targets?|classes|outputs?|y(true|actual|onehot)",
    "m": "m|n|(n|num)(training)?(samples|examples|rows|points)|m(train|samples)",
    "theta": "thetas?|θ|(nn)?param(eter)?s?|weights?|ws?|beta|coef+(icient)?s?|th|t|slope|m|k",
    "b": "b|bias|intercept|theta0|w0",
    "lambda": "(reg(ularization)?|i|l2)?(lambda+|la?mb?(da?|a)?|lbda?|lmd|l2?|λ)(reg|coef|rate|param)?"
    "|reg(ularization)?(param(eter)?|strength|rate|factor)?|alpha|learningrate",
    "alpha": "a|alpha?|α|learn(ing)?rate|lr|eta|rate|stepsize",
    "steps": "(n|num|no|max|numberof|numof)?(iters?|itrs?|iterations?|steps|epochs?|loops)(num)?|cycles",
    "inputs": "input(layer)?size|(n|num)(features|inputs)|n|nx",
    "columns": "n|(n|num)(features|params|parameters|cols|columns)",
    "hidden": "hidden(layer)?(size|units)?|(n|num)hidden|nh",
    "classes": "(n|num)?(labels|classes)|output(layer)?size|k|ny",
    "sizes": "layers?(sizes|dims)?|sizes",
    "data": "data(set)?|points|table|df|samples",
    "output": "h|hx|a|al|a[2-4]|f|fwb|y?(hat|pred|predicted|predictions?)|hypothesis|probs?",
    "cache": "caches?",
    "cost function": "(compute)?(cost|loss)(function|func|fn)?",
    "gradient function": "(compute)?grad(ient)?s?(function|func|fn)?",
    "Xval": "x(val|cv|valid|validation)",
    "yval": "y(val|cv|valid|validation)",
}
PREFIX = "(my|the|init|initial|start|starting|cur|curr|current|old|tmp|vec|vector|mat|matrix|train|training|all|data)*"
SUFFIX = "(vec|vector|mat|matrix|train|data|in|init|initial|start|orig|curr?|current|vals?|values?|arr|array|axis"
SUFFIX += "|flat|flattened)*"
NUMBERED = {"theta": r"(?:theta|θ|th|t|w|beta|b)(?P<number>\d)", "b": r"(?:b|bias)(?P<number>[1-9])"}
PARAMETER = re.compile(r"(theta|b)\d?")  # the roles that hold θ, or a piece of it
REGULARIZED = "reg(?!ress)"


def simplified(name: str) -> str:
    """A name as the patterns see it. A method's name goes without its class."""
    return name.rpartition(".")[2].lower().replace("_", "")


def roles_of(name: str, patterns: Mapping[str, str] = ROLES) -> list[str]:
    """
    >>> [roles_of(name) for name in ("X_orig", "lambdaRate", "w_in", "Theta2", "learning_rate", "foo")]
    [['X'], ['lambda'], ['theta'], ['theta2'], ['lambda', 'alpha'], []]
    """

    def match(pattern: str) -> re.Match | None:
        return re.fullmatch(f"{PREFIX}(?:{pattern}){SUFFIX}", simplified(name))

    roles = [role for role, pattern in patterns.items() if match(pattern)]
    return roles + [role + found["number"] for role, pattern in NUMBERED.items() if (found := match(pattern))]
