"""Black-box tests, SQL scripts and the benchmark. docs/testing.md is the guide."""
