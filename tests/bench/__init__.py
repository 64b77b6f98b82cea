"""The benchmark: rafthouse beside ZooKeeper and ClickHouse, in one run on one machine."""
