"""The mathematics, as functions on arrays: matching, boosting, the ensemble, suspects and metrics."""
