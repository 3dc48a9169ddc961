"""Rebuilds the benchmarks' data folder from public sources: see docs/benchmark-data.md."""
