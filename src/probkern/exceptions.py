"""The errors and warnings that are probkern's own.

Where scikit-learn is loaded, its classes of the same names catch and filter these too.
"""

from probkern._core.errors import ConvergenceWarning, DataConversionWarning, NotFittedError

__all__ = ["ConvergenceWarning", "DataConversionWarning", "NotFittedError"]
