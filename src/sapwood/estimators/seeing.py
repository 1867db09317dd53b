from sapwood.estimators.explaining import ExplainMixin as Seeing  # noqa: F401
