"""From a file to a table, from a table to a data set with a target, and from that to a matrix of features.

>>> flowers = prepare(read_table("iris"))
>>> training, held_out = split(flowers, 0.2, seed=0)
>>> features = Features.fit(flowers.take(training), degree=2)
>>> features.transform(flowers.take(held_out).table).shape
(30, 14)
"""

from jaxml.data.built_in import BUILT_IN
from jaxml.data.course import MissingDataError, fetch, locate
from jaxml.data.dataset import Dataset, prepare
from jaxml.data.emails import email_words
from jaxml.data.features import Features
from jaxml.data.mat_npz import read_arrays
from jaxml.data.monomials import polynomial
from jaxml.data.read import read_table
from jaxml.data.roles import Role
from jaxml.data.scaling import Scaling, standardize
from jaxml.data.splits import folds, split
from jaxml.data.table import Table

__all__ = [
    "BUILT_IN",
    "Dataset",
    "Features",
    "MissingDataError",
    "Role",
    "Scaling",
    "Table",
    "email_words",
    "fetch",
    "folds",
    "locate",
    "polynomial",
    "prepare",
    "read_arrays",
    "read_table",
    "split",
    "standardize",
]
