"""Assessment of a recording against its prompt. `pipeline.assess_utterance` calls the stages in order."""
