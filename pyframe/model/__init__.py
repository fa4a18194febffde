"""`Model`, its checkpoint and migrations, and corpus jobs. It loads components and passes them to the pipelines."""
