"""The methods of `Executor`, in a file for each of its jobs."""
