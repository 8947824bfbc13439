"""From scores to decisions: costs, calibration, rejection and certified error rates."""
