"""Where tasks run: in this process, in others or on Dask, with checkpoints to resume from."""
