"""Newton's method for losses that are a sum over the rows: deviances, and Huber's."""
