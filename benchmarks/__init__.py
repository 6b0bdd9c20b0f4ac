"""Timings beside the real peers. `scripts/bench` runs them; docs/speed.md has the results."""
