"""Measurements on real data and against peers. Run one with `python -m benchmarks.NAME`."""
