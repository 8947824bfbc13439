"""`PenalizedSearch`: the criteria for any scikit-learn classifier or regressor."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from marginwise.decisions.costs import Costs
from marginwise.decisions.rules import Decision
from marginwise.metrics.decisions import row_costs
from marginwise.selection.exact import ModelClass, bounded_target
from marginwise.selection.penalties import Candidates, OwnPenalty, Penalty, RowLosses, Scale, Settings, choose
from marginwise.selection.plans import Draw
from marginwise.selection.rademacher import Oracle, require_unit_losses
from marginwise.selection.refitting import fit_on
from marginwise.support.arrays import Floats, Folds, Ints, Labels, Seed, Table, count_rows
from marginwise.support.checks import sample_weights
from marginwise.support.parallel import run_all
from marginwise.tables.alignment import require_aligned
from marginwise.tables.labels import encode_labels

Parameters: TypeAlias = dict[str, object]
#: For each parameter, the values to try.
Grid: TypeAlias = Mapping[str, Iterable[object]]
#: From a fitted estimator, X and y to the loss on each row.
_FitLoss: TypeAlias = Callable[[BaseEstimator, Table, Labels], ArrayLike]


def _row_losses(
    model: BaseEstimator, X: Table, y: Labels, weights: Floats | None, rows: Ints | None, loss: _FitLoss
) -> tuple[Floats, BaseEstimator | None]:
    """The losses on all rows of a fit on ``rows``, and the fit itself if that is on all."""
    fitted = fit_on(clone(model), X, y, weights, rows)
    losses = np.asarray(loss(fitted, X, y), dtype=np.float64)
    if losses.shape != y.shape or not np.isfinite(losses).all():
        raise ValueError(f"The loss of {model!r} must be one finite number for each row.")
    return losses, fitted if rows is None else None


def _own_criterion(fit: BaseEstimator, name: str, X: Table, y: Labels, weights: Floats | None) -> float:
    if isinstance(fit, Pipeline):
        return _own_criterion(fit[-1], name, fit[:-1].transform(X) if len(fit) > 1 else X, y, weights)
    if not callable(getattr(fit, "criterion", None)):
        raise ValueError(f"penalty={name!r} is for KernelSVC, alone or at a pipeline's end; got {type(fit).__name__}.")
    return float(fit.criterion(name, X, y, weights))


class _ClassOracle(Oracle):
    def __init__(self, models: list[BaseEstimator], X: Table, y: ArrayLike) -> None:
        self.n_models = len(models)
        self._minimizers = [model.minimizer(X) for model in models]
        self._losses: list[Floats] = []
        for model in models:
            losses = require_unit_losses(model.action_losses(X, y))
            is_repeat = self._losses and np.array_equal(losses, self._losses[-1])
            self._losses.append(self._losses[-1] if is_repeat else losses)

    def action_losses(self, model: int) -> Floats:
        return self._losses[model]

    def actions(self, model: int, costs: Floats) -> Ints:
        return np.asarray(self._minimizers[model](costs))


class _Grid(Candidates):
    def __init__(self, search: "PenalizedSearch", X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self.params = list(ParameterGrid(search.param_grid))
        self.models = [clone(search.estimator).set_params(**clone(one, safe=False)) for one in self.params]
        self.X = X
        self._shape = search.shape
        self.weights = sample_weights(sample_weight, count_rows(X))
        self.given_weights = None if sample_weight is None else self.weights
        if is_classifier(search.estimator):
            classes, self.strata = encode_labels(y, self.weights.size)
            self.y = classes[self.strata]
            costs = Costs.of(search.estimator, classes)
            self._loss: _FitLoss = lambda model, X, y: row_costs(model, X, y, costs, classes)
        else:
            self.y = bounded_target(y, self.weights.size, None)[0]
            self.strata = np.zeros(self.weights.size, np.int64)
            self._loss = lambda model, X, y: (model.predict(X) - y) ** 2
        if (own := search.loss) is not None:
            self._loss = lambda model, X, y: own(y, model.predict(X))
        self._has_own_loss = own is not None

    def losses(self, draws: list[Draw | None], n_jobs: int | None) -> list[RowLosses]:
        data = self.X, self.y, self.given_weights
        tasks = [
            (model, *data, None if draw is None else draw.train, self._loss) for draw in draws for model in self.models
        ]
        losses, fits = zip(*run_all(_row_losses, tasks, n_jobs, "Refitting"), strict=True)
        self._fits = [fit for fit in fits if fit is not None]
        return [
            np.column_stack(losses[at : at + len(self.models)]).__getitem__
            for at in range(0, len(losses), len(self.models))
        ]

    def oracle(self) -> Oracle:
        for model in self.models:
            if not isinstance(model, ModelClass):
                raise ValueError(
                    f"A Rademacher complexity needs exact minimisation, which {type(model).__name__} cannot give: "
                    "it has no action_losses and minimizer (see ModelClass). Use the V-fold or a resampling penalty."
                )
        if self._has_own_loss:
            raise ValueError("A Rademacher complexity uses the model class's action_losses, so loss must be None.")
        return _ClassOracle(self.models, self.X, self.y)

    def dimensions(self) -> Floats:
        if callable(self._shape):
            return np.array([self._shape(fit) for fit in self._fits], dtype=np.float64)
        if self._shape is not None and all(self._shape in params for params in self.params):
            return np.array([params[self._shape] for params in self.params], dtype=np.float64)
        if self._shape is None and all(hasattr(fit, "dimension_") for fit in self._fits):
            return np.array([fit.dimension_ for fit in self._fits], dtype=np.float64)
        raise ValueError(
            "A slope heuristic needs each model's complexity. Give shape= the name of a parameter in the grid, or "
            "a function of the fitted estimator."
        )

    def own_penalties(self, penalty: str | OwnPenalty, risks: Floats) -> Floats:
        if isinstance(penalty, str):
            criteria = [_own_criterion(fit, penalty, self.X, self.y, self.given_weights) for fit in self._fits]
            return np.array(criteria) - risks
        penalties = np.array([penalty(fit, self.X, self.y) for fit in self._fits], dtype=np.float64)
        if penalties.shape != risks.shape or np.isnan(penalties).any():
            raise ValueError("penalty(fitted, X, y) must return one number, which is not NaN.")
        return penalties

    def unnested_pair(self) -> tuple[Parameters, Parameters] | None:
        pairs = combinations(zip(self.params, self.models, strict=True), 2)
        return next(((a, b) for (a, one), (b, two) in pairs if not (one.contains(two) or two.contains(one))), None)


def _best_has(name: str) -> Callable[["PenalizedSearch"], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), name)


class PenalizedSearch(MetaEstimatorMixin, BaseEstimator):
    """Like ``GridSearchCV``, but it selects the candidate with the lowest empirical risk plus a penalty.

    Parameters
    ----------
    estimator : classifier or regressor
    param_grid : dict or list of dicts
        A tie goes to the earlier candidate, so list the simple ones first.
    penalty : str or callable, default="vfold"
        For any estimator: "vfold"; the resampling penalties "efron", "rademacher" and "subsample" (hold-out
        weights); the held-out loss by "cv" or a single "holdout"; the slope heuristics "slope" and "jump".
        For a `ModelClass`: "local_rademacher" and "global_rademacher". For `KernelSVC`: the criteria "gacv" and
        "vc". Your own is a function ``penalty(fitted, X, y)``, in the units of the mean loss.
    cv : int, splitter or iterable of splits, default=10
    n_resamples : int, default=20
        Draws of weights. The Rademacher complexities average over a quarter as many draws of signs.
    scale : {"auto", "slope", "jump", "theorem"} or float, default="auto"
        A number multiplies a resampling penalty, your own, or a Rademacher complexity. Above 1 it favours small
        models. The strings apply to the Rademacher complexities: for the local one, "auto" matches it to a resampling
        estimate of each model's optimism, and "theorem" is 7/2. Any other penalty is by default left as it is.
    constants : dict, optional
        Any of ``t``, ``K``, ``c`` and ``q`` of the local complexity. The defaults are 1, 0.25, 1 and 1, or
        for "theorem" ``ln(n_models) + 3 ln(n)``, 1, 1 and 2. The theorem needs ``q`` above 1. No choice
        carries a proven guarantee.
    extra_term : float, default=0
        Adds this times ``sqrt(t * risk / n)``: Koltchinskii's term for models that are not nested. The paper's
        section 5.1 finds it much too large in general, since it often allows no rate faster than ``n^(-1/2)``.
    shape : str or callable, optional
        For a slope heuristic: a parameter of the grid, or a function of the fitted estimator, that measures
        complexity. By default the estimator's ``dimension_``.
    loss : callable, optional
        ``loss(y, predicted)`` for each row. By default the squared error, or the 0-1 loss, or the costs of an
        estimator that has a ``cost_matrix`` or a ``reject_cost``.
    n_jobs : int, optional
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    best_estimator_, best_params_, best_index_
    results_ : DataFrame
        Each candidate's parameters, ``risk``, ``penalty`` and ``criterion``. The criterion ranks the
        candidates. It is not an estimate of the best model's error.
    scale_ : float
    nested_ : bool or None
        None if the estimator has no ``contains`` to check it with.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> search = PenalizedSearch(KNeighborsClassifier(), {"n_neighbors": [301, 11, 1]})
    >>> search.fit(*load_breast_cancer(return_X_y=True)).best_params_
    {'n_neighbors': 11}
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Grid | Sequence[Grid],
        penalty: Penalty | OwnPenalty = "vfold",
        *,
        cv: Folds = 10,
        n_resamples: int = 20,
        scale: Scale = "auto",
        constants: dict[str, float] | None = None,
        extra_term: float = 0.0,
        shape: str | Callable[[BaseEstimator], float] | None = None,
        loss: Callable[[Labels, Labels], ArrayLike] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.penalty = penalty
        self.cv = cv
        self.n_resamples = n_resamples
        self.scale = scale
        self.constants = constants
        self.extra_term = extra_term
        self.shape = shape
        self.loss = loss
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Evaluate every candidate, and refit the best one on all rows."""
        require_aligned(X, y=y, sample_weight=sample_weight, groups=groups)
        grid = _Grid(self, indexable(X)[0], y, sample_weight)
        choice = choose(grid, Settings(**{name: getattr(self, name) for name in Settings.__dataclass_fields__}), groups)
        self.nested_ = None
        if all(hasattr(model, "contains") for model in grid.models):
            pair = grid.unnested_pair()
            self.nested_ = pair is None
            if pair and self.penalty == "local_rademacher" and not self.extra_term:
                warnings.warn(
                    f"The models are not nested: neither of {pair[0]} and {pair[1]} contains the other. The theorem "
                    "behind the local Rademacher penalty needs them to be. Nest them, or set extra_term.",
                    stacklevel=2,
                )
        self.best_index_, self.best_params_, self.scale_ = choice.best, grid.params[choice.best], choice.scale
        self.results_ = pd.DataFrame(grid.params).add_prefix("param_").assign(**choice.table())
        self.best_estimator_ = fit_on(grid.models[choice.best], grid.X, grid.y, grid.given_weights)
        return self

    def _best(self) -> BaseEstimator:
        check_is_fitted(self)
        return self.best_estimator_

    @property
    def classes_(self) -> Labels:
        return np.asarray(self.best_estimator_.classes_)

    @property
    def n_features_in_(self) -> int:
        return int(self.best_estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Labels:
        return np.asarray(self.best_estimator_.feature_names_in_)

    @property
    def feature_importances_(self) -> Floats:
        return np.asarray(self.best_estimator_.feature_importances_)

    def predict(self, X: Table) -> Labels:
        """Call the same method of ``best_estimator_``."""
        return self._best().predict(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Table) -> Floats:
        """Call the same method of ``best_estimator_``."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Table) -> Floats:
        """Call the same method of ``best_estimator_``."""
        return self._best().predict_log_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Table) -> Floats:
        """Call the same method of ``best_estimator_``."""
        return self._best().decision_function(X)

    @available_if(_best_has("decide"))
    def decide(self, X: Table) -> Decision:
        """Call the same method of ``best_estimator_``."""
        return self._best().decide(X)

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Call the same method of ``best_estimator_``."""
        return float(self._best().score(X, y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.input_tags = inner.input_tags
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        tags.target_tags.required = True
        return tags
