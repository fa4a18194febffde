"""Utterances, alignments, ratings, results and summaries: the data that the stages pass on."""
