"""What the tests and the benchmark share: real processes on loopback, clients for them, and real ClickHouse."""
