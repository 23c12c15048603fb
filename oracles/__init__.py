"""What runs in evaluator containers: the readers, the contract checks and the archiver."""
