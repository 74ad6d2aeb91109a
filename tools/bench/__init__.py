"""Benchmarks. Run them through tools/bench.sh."""
