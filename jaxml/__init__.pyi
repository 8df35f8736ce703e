from . import data as data
from . import estimators as estimators
from . import models as models
from .api import run as run
from .api import sweep as sweep
from .errors import InputError as InputError
from .experiment.saved import load as load
from .gradcheck import assert_gradient as assert_gradient
from .gradcheck import check_derivatives as check_derivatives
from .gradcheck import check_gradient as check_gradient
from .grading.notebook import check as check
from .models import Model as Model
from .report import plot as plot
from .training import Fold as Fold
from .training import Result as Result
from .training import cross_validate as cross_validate
from .training import inference as inference
from .training import learning_curve as learning_curve
from .training import stable_rate as stable_rate
from .training import train as train

__version__: str
