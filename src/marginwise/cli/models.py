"""From the options of ``fit`` to an estimator."""

from typing import Any, Literal, NamedTuple, get_args

from marginwise.estimators.adaptive import AdaptiveClassifier
from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.estimators.scorecard import ScorecardClassifier
from marginwise.estimators.survival import AdaptiveSurvival
from marginwise.metrics.regression import NumericLoss
from marginwise.readers.targets import TargetKind, event_mark

Model = AdaptiveClassifier | ScorecardClassifier | AdaptiveRegressor | AdaptiveSurvival

_OF_CARDS = ("scorecard", "max_points", "points_to_double", "base_points", "base_odds", "min_band_share")
#: Options that only say something of a target with classes, and are not parameters of the same name.
_OF_CLASSES = ("classes", "costs", "positive", "yardstick")


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class ModelOptions(NamedTuple):
    """Options by their parameters' names. Those that were not given are left out."""

    given: dict[str, Any]

    @classmethod
    def of(cls, **options: object) -> "ModelOptions":
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        if "quantile" in given:
            given.setdefault("loss", "quantile")
        if "power" in given:
            given.setdefault("loss", "tweedie")
        if "exposure" in given and "duration" not in given:
            del given["exposure"]
            if given.setdefault("loss", "poisson") not in ("poisson", "gamma", "tweedie"):
                raise ValueError(f"--exposure needs the loss poisson, gamma or tweedie, and it is {given['loss']}.")
        if "horizon" in given and "duration" not in given:
            raise ValueError("--horizon is for a survival model, which needs --duration.")
        return cls(given)

    def _is_card(self) -> bool:
        return any(name in self.given for name in _OF_CARDS)

    def target_kind(self) -> TargetKind | Literal["auto"]:
        """Any option that needs classes asks for them, and a numeric loss or a link for a number."""
        if "duration" in self.given:
            return "classes"
        loss, numeric = self.given.get("loss"), AdaptiveRegressor().get_params()
        of_classes = [name for name in self.given if name not in numeric]
        if "link" in self.given and loss not in get_args(NumericLoss):
            if of_classes or loss:
                other = _option(of_classes[0]) if of_classes else f"--loss {loss}"
                raise ValueError(f"{other} needs a target with classes, but --link is for regression.")
            return "number"
        if loss not in get_args(NumericLoss):
            return "classes" if of_classes or loss else "auto"
        if of_classes:
            raise ValueError(
                f"{_option(of_classes[0])} needs a target with classes, but the {loss} loss is for regression."
            )
        return "number"

    def _survival_model(self) -> AdaptiveSurvival:
        model, given = AdaptiveSurvival(), dict(self.given)
        del given["duration"]
        if "positive" in given:
            given["pos_label"] = event_mark(given.pop("positive").strip())
        if (given.pop("scorecard", False) or "min_band_share" in given) and "max_points" not in given:
            raise ValueError(
                "A survival scorecard is a clinical score. Set its maximum points per band with --max-points."
            )
        if given.get("max_terms") == "none":
            given["max_terms"] = None
        for name in sorted(given.keys() - model.get_params().keys()):
            raise ValueError(f"{_option(name)} does not apply to a survival model.")
        return model.set_params(**given)

    def model(self, kind: TargetKind) -> Model:
        if "duration" in self.given:
            return self._survival_model()
        model: Model = AdaptiveClassifier()
        if kind == "number":
            model = AdaptiveRegressor()
        elif self._is_card():
            model = ScorecardClassifier()
        given = {name: value for name, value in self.given.items() if name not in ("scorecard", *_OF_CLASSES)}
        if given.get("max_terms") == "none":
            given["max_terms"] = None
        for name in given.keys() - model.get_params().keys():
            if given.pop(name) != AdaptiveClassifier().get_params().get(name):
                raise ValueError(
                    f"{_option(name)} does not apply to {'a scorecard' if self._is_card() else 'classes'}."
                )
        if "max_points" in given and given.keys() & {"points_to_double", "base_points", "base_odds"}:
            raise ValueError(
                "--max-points makes a clinical score, which has no base points, base odds or points to double."
            )
        return model.set_params(**given)
