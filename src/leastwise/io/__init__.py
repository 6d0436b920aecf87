"""Tables in and out: reading, batches, passes over them here or on Dask, and writing."""
