"""The names of the measures. A model file is checked against them without importing what computes them."""

#: Every model has these.
DECISION_MEASURES = ("error", "cost", "reject_rate", "accepted_error")
_OF_RANKING = ("auc", "ks", "average_precision")
_OF_CALIBRATION = ("calibration_slope", "calibration_intercept")
_OF_LABELS = ("sensitivity", "specificity", "ppv", "npv")
#: These are of one class against the others.
CLASS_MEASURES = (*_OF_RANKING, *_OF_CALIBRATION, *_OF_LABELS)
#: A model file of format 1 has none of these.
FURTHER_MEASURES = (*_OF_RANKING, "log_loss", "brier", *_OF_CALIBRATION, *_OF_LABELS)
YARDSTICK_MEASURES = ("auc", "average_precision", "log_loss", "brier")
#: A decision curve has a point at each whole per cent.
N_THRESHOLDS = 99
#: Those of a regressor.
REGRESSION_MEASURES = ("rmse", "mae", "r2", "pinball", "below", "coverage")
#: ... and besides those, with the Poisson, gamma or Tweedie loss.
RATE_MEASURES = ("deviance", "deviance_explained", "gini", "observed_over_expected")
