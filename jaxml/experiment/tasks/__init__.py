"""What each task means for a table: how its rows are prepared, measured, described and predicted."""

from jaxml.experiment.tasks.anomaly import Anomaly
from jaxml.experiment.tasks.ratings import Ratings
from jaxml.experiment.tasks.supervised import Margin, TableTask
from jaxml.experiment.tasks.unsupervised import Clustering, Projection

TABLE_TASKS: dict[str | None, TableTask] = {
    "margin": Margin(),
    "clustering": Clustering(),
    "projection": Projection(),
    "anomaly": Anomaly(),
    "ratings": Ratings(),
}


def table_task(task: str | None) -> TableTask:
    """For a model's task. Regression and classification by probabilities share the plain one."""
    return TABLE_TASKS.get(task, TableTask())
