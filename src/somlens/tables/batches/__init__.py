"""A table as a series of batches, wherever they come from: memory, a file or Dask."""
