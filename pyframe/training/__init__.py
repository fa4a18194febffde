"""From corpora to a model. `pipeline.train` is the way in."""
