"""The scikit-learn estimators: parameters, checks and delegation."""
