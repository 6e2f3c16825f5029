"""Estimators with scikit-learn's conventions. They need neither scikit-learn nor pandas to be installed."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from whytree.core.analysis.export.readable.dot import to_dot
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.readable.text import to_text
from whytree.core.analysis.export.runnable.onnx import to_onnx
from whytree.core.analysis.export.runnable.pmml import to_pmml
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.estimators.frames import column_position, encode_rows, feature_names, finite, learn_columns
from whytree.core.estimators.targets import conventional, sample_weights, target_vector
from whytree.core.imports.imported import Imported, Origin
from whytree.core.imports.model_file import write_model_file
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.kit.threads import blocks, for_each, thread_count, usable_cores
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import SIGNS, directions_by_name, signs_by_position
from whytree.core.learn.selection.cutoffs import decide, favorable_rate
from whytree.core.learn.selection.fit import Fit
from whytree.core.learn.selection.instability import Instability, instability
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column, Label

_EXPORTS: dict[str, Callable[[Decider], str]] = {"text": to_text, "dot": to_dot, "svg": to_svg}
_CELLS_A_BLOCK = 1 << 18
_LEAST_BLOCK = 4096  # rows
Format: TypeAlias = Literal["text", "dot", "svg", "sql", "pmml", "onnx", "version"]


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator:
    """What all the estimators share: scikit-learn's conventions, reading X and y, and exporting."""

    monotonic: Mapping[Any, str] | None = None
    monotonic_cst: Sequence[int] | None = None
    categorical_features: Sequence[str | int] | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    _classifies = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The estimator's parameters, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, by name. They take effect at the next `fit`."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"Invalid parameter {name!r} for {self!r}. Use one of {', '.join(known)}.", name)
            setattr(self, name, value)
        return self

    def _changed(self) -> dict[str, Any]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if repr(value) != repr(field.default)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._changed().items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self._classifies
        return Tags(
            estimator_type="classifier" if classifies else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
            input_tags=InputTags(allow_nan=True),
        )

    def get_metadata_routing(self) -> Any:
        """What `fit` and `score` ask of scikit-learn's metadata routing. Its `clone` copies the attribute."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        return self._request("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        return self._request("score", sample_weight)

    def _request(self, method: str, alias: bool | str | None) -> Self:
        self._metadata_request: Any = self.get_metadata_routing()
        getattr(self._metadata_request, method).add_request(param="sample_weight", alias=alias)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X, an array or a data frame.

        Text and category columns split natively; NaN and None are missing.
        """
        encoded, columns = learn_columns(X, () if self.categorical_features is None else self.categorical_features)
        target = target_vector(y, len(encoded))
        weight = sample_weights(sample_weight, len(encoded))
        data = self._training_data(TrainingData(encoded, columns, target, weight=weight))
        fit = self._fit(data)
        decider = decide(fit.model, data, **self._decision(data.classes))
        name = getattr(y, "name", None)
        self._keep(fit, decider, "estimator", name if isinstance(name, str) else None, feature_names(X))
        if self._classifies:
            self.classes_ = np.array(data.classes, target.dtype)
            self.favorable_rate_ = favorable_rate(self.decider_, data)
        for notice in fit.warnings:
            warnings.warn(notice.message, UserWarning, stacklevel=2)
        return self

    def _keep(
        self, fit: Fit, decider: Decider, origin: Origin, target: str | None, names: Sequence[str] | None
    ) -> None:
        """Set the fitted attributes."""
        self.decider_ = decider
        self._origin = origin
        self._target = target
        self.params_ = fit.params
        self.selection_ = fit.selection
        self.pruning_ = fit.pruning
        self.directions_ = directions_by_name(decider.columns, fit.directions)
        self.safeguards_ = fit.safeguards
        self.codes_ = {column.name: list(column.codes) for column in decider.columns if column.codes}
        self.n_features_in_ = len(decider.columns)
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)

    def get_n_leaves(self) -> int:
        return self._decider.model.n_leaves

    def get_depth(self) -> int:
        return self._decider.model.depth

    @property
    def feature_importances_(self) -> Floats:
        return self._decider.model.importances

    def export(self, format: Format = "text", *, output: str | None = None) -> Any:
        """Export the model: to read or draw, to run elsewhere, or as the `version` that a server imports.

        ONNX is bytes, and the others are text. `output` chooses what SQL gives.
        """
        if format not in get_args(Format):
            raise InputError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}.", "format")
        if format == "sql":
            return to_sql(self._decider, output or "prediction")
        if output is not None:
            raise InputError('output chooses what SQL gives. Use the format "sql", or remove it.', "output")
        if format == "version":
            return write_model_file(Imported(self._decider, self._origin, self._target, directions=self.directions_))
        if format == "pmml":
            return to_pmml(self._decider, self._target or "target")
        return to_onnx(self._decider) if format == "onnx" else _EXPORTS[format](self._decider)

    def instability(self, X: Any, y: Any, sample_weight: Any = None, *, resamples: int = 20) -> Instability:
        """Measure how often the root split and the decisions change on resamples of the training rows, X and y."""
        signs = signs_by_position(self._decider.columns, self.directions_)
        data = self._rows_again(X, y, sample_weight)
        fit = Fit(self._decider.model, self.params_, self.selection_, directions=signs, safeguards=self.safeguards_)
        rule = {name: value for name, value in self._decision(data.classes).items() if name != "cutoff"}
        return instability(data, fit, self.decider_, resamples, seed=self._seed(), threads=self._threads(), **rule)

    def _fit(self, data: TrainingData) -> Fit:
        raise NotImplementedError

    @property
    def _decider(self) -> Decider:
        if not hasattr(self, "decider_"):
            raise conventional("NotFittedError", AttributeError)(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            )
        return self.decider_

    def _encode(self, X: Any) -> Floats:
        return encode_rows(
            X, self._decider.columns, by_name=hasattr(self, "feature_names_in_"), reader=type(self).__name__
        )

    def _for_rows(self, X: Any, answer: Callable[[Floats], np.ndarray]) -> np.ndarray:
        """The `answer` for all rows. Each block is answered and checked while it is in the processor's cache."""
        encoded = self._encode(X)
        columns = self._decider.columns
        size = max(_CELLS_A_BLOCK // len(columns), _LEAST_BLOCK)
        if len(encoded) <= size:
            return answer(finite(encoded, columns))
        first = answer(finite(encoded[:1], columns))
        answers = np.empty((len(encoded), *first.shape[1:]), first.dtype)

        def fill(rows: slice) -> None:
            with np.errstate(invalid="ignore"):  # routing goes first, since it hides the wait for memory
                answers[rows] = answer(encoded[rows])
            finite(encoded[rows], columns)

        for_each(fill, blocks(len(encoded), size), thread_count(self._threads()))
        return answers

    def _rows_again(self, X: Any, y: Any, sample_weight: Any) -> TrainingData:
        """The training rows, given again, encoded as the fitted model reads them."""
        encoded = finite(self._encode(X), self._decider.columns)
        target = target_vector(y, len(encoded))
        weight = sample_weights(sample_weight, len(encoded))
        data = self._training_data(TrainingData(encoded, self.decider_.columns, target, weight=weight))
        if data.classes != self.decider_.classes:
            raise InputError("y has other classes than the model. Pass the rows that it was fitted on.", "y")
        return data

    def _training_data(self, raw: TrainingData) -> TrainingData:
        """`raw` with its target encoded and its constraints in place."""
        names = [column.name for column in raw.columns]
        signs = self._signs(raw.columns)
        settled = [names[column_position(names, key, "monotonic")] for key in self.monotonic or ()]
        return replace(raw, monotonic=signs, settled=frozenset(settled if self.monotonic_cst is None else names))

    def _decision(self, classes: Sequence[Label]) -> dict[str, Any]:
        """The options that say how to decide, as `decide` takes them."""
        return {}

    def _signs(self, columns: Sequence[Column]) -> tuple[int, ...] | None:
        if self.monotonic is None:
            return None if self.monotonic_cst is None else tuple(np.ravel(self.monotonic_cst).tolist())
        if self.monotonic_cst is not None or not isinstance(self.monotonic, Mapping):
            message = "Give either monotonic, as {column: direction}, or monotonic_cst, as a sign for each column."
            raise InputError(message, "monotonic")
        signs = [0] * len(columns)
        for key, direction in self.monotonic.items():
            if not isinstance(direction, str) or direction not in SIGNS:
                raise InputError(f"monotonic takes increasing, decreasing or none, not {direction!r}.", "monotonic")
            signs[column_position([column.name for column in columns], key, "monotonic")] = SIGNS[direction]
        return tuple(signs)

    def _seed(self) -> int:
        state = 0 if self.random_state is None else self.random_state
        if isinstance(state, np.random.RandomState):
            return int(state.randint(2**31 - 1))
        if not isinstance(state, int | np.integer) or state < 0:
            raise InputError(f"random_state must be a whole number of at least 0, not {state!r}.", "random_state")
        return int(state)

    def _threads(self) -> int | None:
        if self.n_jobs is None:
            return None
        if not isinstance(self.n_jobs, int | np.integer) or self.n_jobs == 0:
            message = f"n_jobs must be a count of threads, -1 for all cores or -2 for all but one, not {self.n_jobs!r}."
            raise InputError(message, "n_jobs")
        return int(self.n_jobs) if self.n_jobs > 0 else max(1, usable_cores() + 1 + int(self.n_jobs))
