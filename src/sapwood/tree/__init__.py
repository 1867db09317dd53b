"""The tree that every learner makes and every consumer reads."""
