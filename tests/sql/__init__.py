"""SQL scripts whose expected output is recorded from real ClickHouse."""
