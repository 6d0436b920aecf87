"""The errors and warnings that leastwise raises."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the place and the remedy."""


class LeastwiseWarning(UserWarning):
    """The base of every warning from leastwise."""


class AccuracyWarning(LeastwiseWarning):
    """A solver's check of its own answer failed."""


class RankWarning(LeastwiseWarning):
    """Some columns are linear combinations of others, so their coefficients are not unique."""


class SeparationWarning(LeastwiseWarning):
    """Some rows are fitted perfectly, so the estimates of some terms do not exist."""


class BoundaryWarning(LeastwiseWarning):
    """The best hyperparameter lies at the edge of its documented range."""


class FallbackWarning(LeastwiseWarning):
    """A local prediction is far from the data, or is not determined by it."""


class NoteWarning(LeastwiseWarning):
    """What was skipped or assumed in reading rows for a model, or how many of them have flags."""


class SamplingWarning(LeastwiseWarning):
    """Tuning scored a sample of the held-out rows, because all of them would take too long."""
