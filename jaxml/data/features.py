"""From a table to the matrix X, the same way in training and ever after."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from jaxml.arrays import as_weights
from jaxml.cores import in_parallel, row_blocks
from jaxml.data import limits
from jaxml.data.dataset import Dataset
from jaxml.data.hints import ColumnHints, Conventions
from jaxml.data.inputs import AnyInput, Category, Finite, Gap, Input, Key, Number, Words
from jaxml.data.learn_inputs import TrainingRows, learn_inputs
from jaxml.data.monomials import Monomials
from jaxml.data.names import match, numbered
from jaxml.data.read import read_table, read_with_hints
from jaxml.data.roles import Role
from jaxml.data.scaling import Scaling, as_theta, finite_matrix
from jaxml.data.table import Table
from jaxml.errors import InputError, counted, listed
from jaxml.moments import Moments


class _Stored(msgspec.Struct):
    """Features as they are saved. The fields with defaults are absent from a model of format 1."""

    inputs: list[AnyInput]
    degree: int
    mean: list[Finite] | None
    std: list[Finite] | None
    order: list[str]
    target: str | None
    targets: list[str] | None = None
    is_sparse: bool = False
    conventions: Conventions = Conventions("cp1252")  # the only code page of format 1


class Features:
    """What was learned from the training rows: fills, levels, words, and each feature's mean and standard deviation.

    >>> from jaxml.data import prepare, read_table
    >>> houses = read_table({"size": [1, 2, 3], "roof": ["flat", "tile", "tile"], "y": [1.5, 2.5, 3.5]})
    >>> features = Features.fit(prepare(houses), degree=2, standardize=False)
    >>> features.names
    ('size', 'roof=tile', 'size^2', 'size*roof=tile')
    >>> features.transform([{"Roof": "tile", "size": 5}])
    array([[ 5.,  1., 25.,  5.]])
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        degree: int,
        is_sparse: bool,
        order: Sequence[str],
        targets: Sequence[str],
        conventions: Conventions,
    ):
        self.inputs, self.degree, self.is_sparse, self.conventions = list(inputs), degree, is_sparse, conventions
        self.order, self.targets = tuple(order), tuple(targets)  # `order` names the columns of a table with no header
        self.columns = tuple(dict.fromkeys(one.column for one in inputs))
        self.scaling: Scaling | None = None
        # X has the polynomial terms, then the other inputs that are built in dense blocks, then the sparse ones.
        multiplied, others = ([one for one in inputs if one.is_multiplied == flag] for flag in (True, False))
        plain = [one for one in others if not (is_sparse and isinstance(one, Category | Words))]
        self._sparse = [one for one in others if is_sparse and isinstance(one, Category | Words)]
        self._monomials = Monomials([(len(one.fill), one.is_binary) for one in multiplied], degree)
        self._places: list[tuple[slice, Input]] = []  # where each input's numbers go in a dense block
        for start, group in ((0, multiplied), (self._monomials.count, plain)):
            for one in group:
                self._places.append((slice(start, start := start + len(one.fill)), one))
        self._block_width = start
        terms = self._monomials.names([name for one in multiplied for name in one.names])
        self.names = _distinct([*terms, *(name for one in plain + self._sparse for name in one.names)])

    @classmethod
    def fit(
        cls,
        dataset: Dataset,
        *,
        degree: int = 1,
        standardize: bool = True,
        log: Sequence[str] = (),
        sparse: bool = False,
    ) -> Features:
        """Learn from these rows only. Weight 2 equals a repeated row, and weight 0 a deleted one.

        The columns in `log` are replaced by their logarithms. `sparse` says that the model can take a sparse X, which
        `transform` then gives if there are many levels or words.
        """
        roles = {name: dataset.column_roles[name] for name in dataset.columns}
        log = dataset.table.find_all(log)
        if others := [name for name in log if roles.get(name) != Role.NUMBER]:
            raise InputError(
                f"`features.log` is for features that are numbers, but the role of {others[0]!r} is "
                f"{dataset.roles.get(others[0])!r}. Take it out of the list."
            )
        if dataset.weights is not None:
            dataset = dataset.take(dataset.weights > 0)
        rows = TrainingRows(dataset.table, dataset.weights, dataset.y, dataset.classes is not None)
        return cls._fit(rows, roles, tuple(dataset.column_roles), dataset.targets, degree, standardize, log, sparse)

    @classmethod
    def from_array(cls, X: Any, *, weights: Any = None, degree: int = 1, standardize: bool = True) -> Features:
        """Learn from a matrix of finite numbers, whose columns are called x1, x2, ..."""
        X = finite_matrix(X)
        names = numbered(X.shape[1])
        rows = TrainingRows(read_table(X, names=names), None)
        if weights is not None:
            weights = as_weights(weights, len(X))
            rows = TrainingRows(rows.table.take(weights > 0), weights[weights > 0])
        return cls._fit(rows, dict.fromkeys(names, Role.NUMBER), names, (), degree, standardize)

    @classmethod
    def _fit(
        cls,
        rows: TrainingRows,
        roles: dict[str, Role],
        order: tuple[str, ...],
        targets: tuple[str, ...],
        degree: int,
        standardize: bool,
        log: Sequence[str] = (),
        sparse: bool = False,
    ) -> Features:
        table = rows.table
        if not len(table):
            raise InputError(f"There are no rows of {table.source} to train on. Hold out fewer rows.")
        inputs, is_sparse = learn_inputs(rows, roles, log, degree, sparse)
        if not any(one.fill for one in inputs):
            raise InputError(
                f"In the training rows of {table.source}, {listed(list(roles))} has one value or none that repeats, so "
                "there is nothing to learn from. Give more rows or other columns."
            )
        codes = {name: values for name, values in table.conventions.missing_codes.items() if name in roles}
        features = cls(inputs, degree, is_sparse, order, targets, replace(table.conventions, missing_codes=codes))
        widest = max(inputs, key=lambda one: len(one.fill))
        limits.require_matrix(len(table), features._block_width, widest.column, len(widest.fill))
        if standardize:
            features.scaling = features._scaling_of(table, rows.weights)
        return features

    def _scaling_of(self, table: Table, weights: np.ndarray | None) -> Scaling:
        def moments(part: slice, block: np.ndarray) -> Moments:
            return Moments.of(block, None if weights is None else weights[part])

        mean, std = Scaling.of(self._each_block(table, moments), self.names)
        for place, one in self._places:
            std[place][one.unscaled & (std[place] > 0)] = 1
        std = np.concatenate([std, np.ones(len(self.names) - len(std))])  # the sparse inputs are unscaled too
        return Scaling(np.zeros(len(std)) if self.is_sparse else mean, std)

    def __repr__(self) -> str:
        return f"<Features{', standardized' if self.standardized else ''}: {listed(self.names)}>"

    @property
    def target(self) -> str | None:
        """The name of the target, or the names of several, for messages."""
        return ", ".join(self.targets) or None

    @property
    def standardized(self) -> bool:
        return self.scaling is not None

    @property
    def constant(self) -> tuple[str, ...]:
        """The standardized features that did not vary in training. They are always 0."""
        return () if self.scaling is None else tuple(self.names[i] for i in np.flatnonzero(self.scaling.std == 0))

    @property
    def notes(self) -> list[str]:
        """Sentences on what was chosen: reference levels, pools, vocabularies, dates, and features without effect."""
        notes = [note for one in self.inputs for note in one.notes]
        categories = [one for one in self.inputs if isinstance(one, Category) and one.fill and not one.is_sparse]
        if references := [f"{one.column}={one.every_level[0]}" for one in categories]:
            notes.insert(0, f"Each category's other levels are measured against its first: {listed(references)}.")
        if gaps := [one.column for one in self.inputs if isinstance(one, Gap)]:
            notes.append(f"A missing cell says something of the target, so it has a feature, in {listed(gaps)}.")
        apart = [one.column for one in self.inputs if not one.is_multiplied and not isinstance(one, Gap)]
        if apart and self.degree > 1:
            notes.append(f"The polynomial terms leave out the many levels or words of {listed(apart)}.")
        if self.constant:
            notes.append(f"Constant in the training rows, so without effect: {listed(self.constant)}.")
        return notes

    def read(self, source: Any, encoding: str | None = None, text: Sequence[str] = ()) -> Table:
        """Read rows to predict for. With no header, they have the training table's columns; the target may go.

        The columns in `text` stay as they are written.
        """
        orders = (self.order, tuple(name for name in self.order if name not in self.targets), self.columns)
        text = (*text, *(one.column for one in self.inputs if isinstance(one, Category | Key | Words)))
        table = read_with_hints(source, ColumnHints(orders, text, self.conventions), encoding)
        if absent := [name for name in self.columns if match(name, table.stored) is None]:
            raise InputError(
                f"{table.source} has no column {listed(list(map(repr, absent)))}, which the model needs. "
                f"Add it, or rename one of {listed(table.names, 20)}."
            )
        return table

    def transform(self, table: Any) -> Any:
        """X for a table or any source of one: (m, n) float64 with no column of ones, a csr_array if `is_sparse`."""
        table = self.read(table)
        if self.is_sparse:
            return self._sparse_matrix(table)
        X = limits.new_matrix(len(table), len(self.names))
        if self.scaling is not None:
            mean, divisor = self.scaling.mean[:, None], self.scaling.divisor[:, None]

        def write(part: slice, block: np.ndarray) -> None:
            if self.scaling is not None:
                block -= mean
                block /= divisor
            X[part] = block.T

        self._each_block(table, write)
        return X

    def _sparse_matrix(self, table: Table) -> Any:
        from scipy.sparse import csr_array, hstack, vstack

        wide = [one.sparse(table, table.find(one.column)) for one in self._sparse]
        divisor = np.ones(len(self.names)) if self.scaling is None else self.scaling.divisor

        def compress(part: slice, block: np.ndarray) -> Any:
            rows = hstack([csr_array(block.T), *(matrix[part] for matrix in wide)], format="csr")
            rows.data /= divisor[rows.indices]
            return rows

        return vstack(self._each_block(table, compress) or [csr_array((0, len(self.names)))], format="csr")

    def _each_block(self, table: Table, use: Callable[[slice, np.ndarray], Any]) -> list[Any]:
        """Build each block of rows' unscaled features, as (features, rows), and use them while they are in cache."""
        width = self._block_width
        encoders = [(place, one.encoder(table, table.find(one.column))) for place, one in self._places]
        fill = np.zeros((width, 1))
        for place, one in self._places:
            fill[place, 0] = one.fill

        def build(part: slice) -> Any:
            block = np.empty((width, part.stop - part.start))
            for place, encoder in encoders:
                block[place] = encoder(part)
            with np.errstate(over="ignore", invalid="ignore"):
                complete = True
                for given in (slice(self._monomials.width), slice(self._monomials.count, width)):
                    if not np.isfinite(block[given]).all():
                        np.copyto(block[given], fill[given], where=np.isnan(block[given]))
                        complete = False
                self._monomials.expand(block)
                if not (complete and self.degree == 1) and not np.isfinite(block).all():
                    self._refuse_infinite(table, part, block)
                return use(part, block)

        # Each input costs a few calls for each block, so blocks are longer than the cache alone would have them.
        shares = row_blocks(len(table), width, least=max(128, 2**18 // max(width, 1)))
        return in_parallel(build, [part for share in shares for part in share], numbers=len(table) * width)

    def _refuse_infinite(self, table: Table, part: slice, block: np.ndarray) -> None:
        feature, row = np.argwhere(~np.isfinite(block))[0]
        raise InputError(
            f"{table.place(part.start + int(row))}: {self.names[feature]} is infinite or too large for float64. "
            "Correct the cell, use larger units, or lower `degree`."
        )

    def surprises(self, table: Any) -> list[str]:
        """Sentences that count the cells that `transform` fills, and the levels that training never saw."""
        table = self.read(table)
        counts = {one.column: count for one in self.inputs if (count := one.filled(table, table.find(one.column)))}
        filled = [
            f"{name}: filled {counted(count, 'missing cell')} with the training rows' average."
            for name, count in counts.items()
        ]
        return filled + self.unknowns(table)

    def unknowns(self, table: Table) -> list[str]:
        """Of those sentences, the ones on cells that training has not prepared the model for."""
        return [sentence for one in self.inputs for sentence in one.surprises(table, table.find(one.column))]

    def original_units(self, theta: Any) -> np.ndarray:
        """Parameters for these features as they were before standardizing. The last axis is (n+1,), intercept first."""
        return as_theta(theta, len(self.names)) if self.scaling is None else self.scaling.original_units(theta)

    def unscaled(self, X: np.ndarray) -> np.ndarray:
        """Rows of features, such as centroids, as they were before standardizing."""
        return X if self.scaling is None else X * self.scaling.std + self.scaling.mean

    def in_data_units(self, X: np.ndarray) -> np.ndarray:
        """The same, with the logarithm of any column undone too."""
        X = np.array(self.unscaled(X))
        for one in self.inputs:
            if isinstance(one, Number) and one.log_shift is not None:
                place = self.names.index(one.names[0])
                X[:, place] = np.exp(X[:, place]) - one.log_shift
        return X

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        mean, std = (None, None) if self.scaling is None else (part.tolist() for part in self.scaling)
        inputs: list[Any] = self.inputs
        names = list(self.order), self.target, list(self.targets)
        stored = _Stored(inputs, int(self.degree), mean, std, *names, self.is_sparse, self.conventions)
        return msgspec.json.decode(msgspec.json.encode(stored))

    @classmethod
    def from_dict(cls, stored: Any) -> Features:
        """The features that `to_dict` stored, in this version or an earlier one."""
        try:
            saved = msgspec.convert(stored, _Stored)
            targets = saved.targets or ([] if saved.target is None else [saved.target])
            features = cls(saved.inputs, saved.degree, saved.is_sparse, saved.order, targets, saved.conventions)
            order, count = set(saved.order), len(features.names)
            if not count or len(order) < len(saved.order) or not order >= {*features.columns, *targets}:
                raise ValueError("their columns do not agree")
            if any(one.is_sparse != (one in features._sparse) for one in saved.inputs if isinstance(one, Category)):
                raise ValueError("they are both sparse and dense")
            if saved.mean is not None or saved.std is not None:
                mean, std = np.array(saved.mean or []), np.array(saved.std or [])
                if not len(mean) == len(std) == count or std.min() < 0 or (saved.is_sparse and mean.any()):
                    raise ValueError("their scaling does not fit them")
                features.scaling = Scaling(mean, std)
        except ValueError as error:
            raise InputError(
                f"The saved features are damaged ({str(error).rstrip('.')}). Train the model again."
            ) from None
        return features


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Names that can be keys beside "intercept", even if a column is itself called x^2."""
    taken = {"intercept": None}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return tuple(taken)[1:]
