import pickle

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sapwood import CARTClassifier, CARTRegressor
from tests.tables import random_table, target


@parametrize_with_checks([CARTClassifier(), CARTRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_ensembles_beat_their_stump():
    X, y = load_breast_cancer(return_X_y=True)
    stump = CARTClassifier(max_depth=1, prune=False)
    single = cross_val_score(make_pipeline(StandardScaler(), stump), X, y, cv=3).mean()
    for ensemble in (AdaBoostClassifier(stump, random_state=0), BaggingClassifier(CARTClassifier(), random_state=0)):
        assert cross_val_score(ensemble, X, y, cv=3).mean() > single + 0.03


def test_grid_search_on_a_frame_with_text_and_gaps():
    X, signal = random_table(0, 600)
    search = GridSearchCV(CARTClassifier(), {"max_depth": [1, 4]}, scoring="roc_auc").fit(X, target(signal, 2))
    assert search.best_params_ == {"max_depth": 4}


def test_a_pickled_model_answers_and_prunes_alike():
    X, y = random_table(0, 200)
    model = CARTRegressor().fit(X, y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.pruned(30).predict(X), model.pruned(30).predict(X))
