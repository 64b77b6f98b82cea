"""The keeper beside real ZooKeeper, and under the programs that people run on ZooKeeper."""
