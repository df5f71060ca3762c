"""Benchmarks. Each module but `timing` has a `run()` that yields `timing.Result`s."""
