"""Experiments that show why a model wins, and when it would fail.

Each takes one estimator, a list, or a dict of them by name, from leastwise or scikit-learn, and
returns an `Experiment` with a tidy `.table` and a `.plot()`. The estimators are copied, never
fitted. These options mean the same wherever they appear:

test : (X, y) or (X, y, sample_weight)
    The rows to measure held-out error on.
cv : int, "loo", splitter or list of splits
    Without a test set, the folds whose errors are pooled; five shuffled ones by default.
groups : array
    Labels of rows that stay together, in these folds and in our estimators' own tuning.
sample_weight : array
    Weights for the fits and for the errors. A row of weight zero affects nothing.
metric : "mse", "rmse" or "mae"
seed : int
    Decides the folds, subsets and noise, and any `random_state` that an estimator leaves open.
"""

from leastwise.experiments.decomposition import bias_variance as bias_variance
from leastwise.experiments.degrees import complexity as complexity
from leastwise.experiments.evidence import evidence_surface as evidence_surface
from leastwise.experiments.learning import learning_curve as learning_curve
from leastwise.experiments.outliers import outlier_sensitivity as outlier_sensitivity
from leastwise.experiments.result import Experiment as Experiment
from leastwise.experiments.shrinkage import regularised_mean as regularised_mean
from leastwise.experiments.tuning import tuning_curves as tuning_curves
