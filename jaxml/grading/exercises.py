"""The exercises and their parts. A new part is one entry: its name, what its function is called, and its questions."""

from collections.abc import Callable, Sequence

from jaxml.errors import InputError
from jaxml.grading import formulas, rating_formulas, spam_formulas, trained_formulas, unsupervised_formulas
from jaxml.grading.parts import Part
from jaxml.grading.questions.about_model import Penalty
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.descent import Descent
from jaxml.grading.questions.gradient import Gradient
from jaxml.grading.questions.question import Question
from jaxml.grading.roles import REGULARIZED
from jaxml.grading.sizes import COURSE_NETWORK, MANY_FEATURES, ONE_FEATURE, SIZES, Asking, Sizes

# What the name of a function holds, in lower case and without underscores.
COST = "cost|loss|error|objective|mse|^j(theta)?$"
GRADIENT = f"^(?!.*(desc|sigmoid)).*(grad|deriv|backprop|backward|propagate|{COST})"  # a cost may return its gradient
DESCENT = "desc|^b?gd|optimi[sz]e|fit|train|update|step"
PREDICT = "predict|classif"
MULTI = "multi"
NO_NAME = "(?!)"


def preferring(word: str, pattern: str) -> list[str]:
    return [f"^(?=.*{word}).*({pattern})", pattern]


def avoiding(word: str, pattern: str) -> list[str]:
    return [f"^(?!.*{word}).*({pattern})", pattern]


def cost_and_gradient(sizes: Sizes, regularized: bool, gradient: str = "gradient") -> list[Part]:
    """Without a function for the gradient, the one inside a descent loop is checked."""
    order, prefix = (preferring, "regularized ") if regularized else (avoiding, "")
    penalty: Penalty = "required" if regularized else "none"
    return [
        Part(f"{prefix}cost", order(REGULARIZED, COST), Asking([Cost], sizes, penalty)),
        Part(prefix + gradient, order(REGULARIZED, GRADIENT), Asking([Gradient, Descent], sizes, penalty)),
    ]


def either(*questions: Question) -> Callable[..., list[Sequence[Question]]]:
    """For a part that has several conventions, such as counting from 0 or from 1. A right answer in one is enough."""
    return lambda signature: [questions]


SIGMOID = Part("sigmoid", ["^(?!.*(grad|deriv|prime|back))(?!d).*(sigmoid|logistic$)"], formulas.SIGMOID)
NORMALIZATION = Part("normalization", ["normali[sz]|standardi[sz]|scal(e|ing)"], formulas.NORMALIZATION)
NORMAL_EQUATION = Part("normal equation", ["norm(al)?eq|closedform"], [formulas.NORMAL_EQUATION])
PREDICTION = Part("predict", [PREDICT], formulas.PREDICTION)
ONE_VS_ALL_PREDICTION = Part("one-vs-all predict", [f"^(?=.*(all|ova)).*({PREDICT})"], formulas.ONE_VS_ALL_PREDICTION)
NETWORK_PREDICTION = Part("network predict", [f"^(?!.*(all|ova)).*({PREDICT})"], formulas.NETWORK_PREDICTION)
SIGMOID_GRADIENT = Part("sigmoid gradient", ["sig.*(grad|deriv|prime)|^d(eriv.*)?sig"], formulas.SIGMOID_GRADIENT)
SOFTMAX = Part("softmax", ["softmax"], [formulas.SOFTMAX])
LOGISTIC = [
    SIGMOID,
    *cost_and_gradient(SIZES["logistic"], regularized=False),
    PREDICTION,
    *cost_and_gradient(SIZES["logistic"], regularized=True),
]
SVM = [
    Part("Gaussian kernel", ["kernel|rbf|similar"], [spam_formulas.GAUSSIAN_KERNEL]),
    Part("email features", ["(mail|word).*(feature|vector)"], [spam_formulas.EMAIL_FEATURES]),
]
K_MEANS = [
    Part("closest centroids", ["closest|nearest|assign"], [unsupervised_formulas.CLOSEST_CENTROIDS]),
    Part(
        "centroid means",
        ["^(?!.*(closest|nearest|assign|init)).*(centroid|centers)"],
        either(*map(unsupervised_formulas.centroid_means, (0, 1))),
    ),
]
PCA = [
    Part("PCA", ["pca|principal"], either(*unsupervised_formulas.PRINCIPAL_AXES)),
    Part("projection", ["project"], [unsupervised_formulas.PROJECTION]),
    Part("recovery", ["recover|reconstruct"], [unsupervised_formulas.RECOVERY]),
]
ANOMALY = [
    Part("Gaussian", ["(estimate|fit).*gauss|gauss.*param"], [unsupervised_formulas.GAUSSIAN]),
    Part("threshold", ["threshold|epsilon"], [unsupervised_formulas.THRESHOLD]),
]
RECOMMENDER = [
    Part(
        f"{'regularized ' * regularized}{of}",
        preferring("cofi", names),
        either(*rating_formulas.unrolled(of, regularized)),
    )
    for regularized in (False, True)
    for of, names in (("cost", COST), ("gradient", GRADIENT))
]
COST_WITH_BIASES = Part("cost with biases", avoiding("v$", f"cofi|{COST}"), [rating_formulas.COST_WITH_BIASES])

EXERCISES: dict[str, Sequence[Part]] = {
    "ex1": [
        Part("cost", avoiding(MULTI, COST), Asking([Cost], ONE_FEATURE, "none")),
        Part("descent", avoiding(MULTI, DESCENT), Asking([Descent], ONE_FEATURE, "none")),
        NORMALIZATION,
        Part("multivariate cost", preferring(MULTI, COST), Asking([Cost], MANY_FEATURES, "none")),
        Part("multivariate descent", preferring(MULTI, DESCENT), Asking([Descent], MANY_FEATURES, "none")),
        NORMAL_EQUATION,
    ],
    "ex2": LOGISTIC,
    "ex3": [
        *cost_and_gradient(SIZES["logistic"], regularized=True),
        Part("one-vs-all", ["^(?!.*predict).*(onevs|ova)"], [trained_formulas.ONE_VS_ALL]),
        ONE_VS_ALL_PREDICTION,
        NETWORK_PREDICTION,
    ],
    "ex4": [
        SIGMOID_GRADIENT,
        *cost_and_gradient(COURSE_NETWORK, regularized=False, gradient="backpropagation"),
        *cost_and_gradient(COURSE_NETWORK, regularized=True, gradient="backpropagation"),
    ],
    "ex5": [
        *cost_and_gradient(SIZES["linear"], regularized=True),
        Part("learning curve", ["learn.*curve"], [trained_formulas.LEARNING_CURVE]),
        Part("polynomial features", ["poly"], [formulas.POLYNOMIAL_FEATURES]),
        Part("validation curve", ["valid.*curve"], [trained_formulas.VALIDATION_CURVE]),
    ],
    "ex6": SVM,
    "ex7": [*K_MEANS, *PCA],
    "ex8": [*ANOMALY, *RECOMMENDER],
    # The labs of the 2022 Machine Learning Specialization, by course and week.
    "c1w2": cost_and_gradient(ONE_FEATURE, regularized=False),
    "c1w3": LOGISTIC,
    "c2w1": [
        Part("dense layer", avoiding("v$", "dense|layer"), [formulas.DENSE_LAYER]),
        Part("vectorized dense layer", ["(dense|layer)v"], [formulas.VECTORIZED_DENSE_LAYER]),
    ],
    "c2w2": [SOFTMAX],
    "c2w3": [
        Part("mean squared error", ["mse|squared"], [formulas.SQUARED_ERROR]),
        Part("classification error", ["(cat|class).*err"], [formulas.CLASSIFICATION_ERROR]),
    ],
    "c3w1": [*K_MEANS, *ANOMALY],
    "c3w2": [COST_WITH_BIASES],
}


def _by_answers(name: str, of: str, regularized: bool) -> Part:
    return Part(name, [NO_NAME], either(*rating_formulas.unrolled(of, regularized)))


# What jaxml.check tries for each kind of model, beside any gradient, descent and cost of the usual form.
OTHER_PARTS = {
    "linear": [NORMALIZATION, NORMAL_EQUATION],
    "logistic": [SIGMOID, PREDICTION, NORMALIZATION],
    "one_vs_all": [SIGMOID, ONE_VS_ALL_PREDICTION],
    "softmax": [SOFTMAX],
    "network": [SIGMOID, SIGMOID_GRADIENT, NETWORK_PREDICTION],
    "svm": SVM,
    "kmeans": K_MEANS,
    "pca": [*PCA, NORMALIZATION],
    "anomaly": ANOMALY,
    "recommender": [  # the most that a function may give comes first, and only its answers show what it gives
        *(_by_answers("gradient", "cost and gradient", regularized) for regularized in (True, False)),
        *(_by_answers(of, of, regularized) for of in ("gradient", "cost") for regularized in (True, False)),
        COST_WITH_BIASES._replace(names=[NO_NAME]),
    ],
}


def parts_of(exercise: str) -> Sequence[Part]:
    if exercise.lower() not in EXERCISES:
        raise InputError(f"Unknown exercise {exercise!r}. Choose from: {', '.join(EXERCISES)}.")
    return EXERCISES[exercise.lower()]
