import sys

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

PEOPLE = 4_000
FOLDS = 6


def census():
    rng = np.random.default_rng(0)
    traits = rng.standard_normal((PEOPLE, 24))
    well_paid = traits @ rng.normal(0, 0.4, 24) + rng.logistic(size=PEOPLE) > 0
    return traits * np.logspace(0, 4, 24), well_paid


def score_fold(features, labels, fold):
    held_out = np.arange(len(labels)) % FOLDS == fold
    model = LogisticRegression(solver="saga", max_iter=800, random_state=0)
    model.fit(features[~held_out], labels[~held_out])
    return model.score(features[held_out], labels[held_out]), int(model.n_iter_[0])


def main(variant):
    features, labels = census()
    if variant == "fixed":
        features = (features - features.mean(axis=0)) / features.std(axis=0)
    parallel = Parallel(n_jobs=2, prefer="threads")
    results = parallel(delayed(score_fold)(features, labels, fold) for fold in range(FOLDS))
    scores, epochs = zip(*results, strict=False)
    print(f"accuracy {np.mean(scores):.3f}, epochs {epochs}")


if __name__ == "__main__":
    main(sys.argv[1])
