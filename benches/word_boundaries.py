"""Word boundaries on the TIMIT sample, beside PocketSphinx's, on the sentences that both align."""

import common
import numpy as np
import sphinx_peer

import pyframe
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.verdict_protocols import BOUNDARY_TOLERANCE_SECONDS, compute_boundary_errors


def main():
    parser = common.build_parser(__doc__)
    parser.add_argument("--model", help="a model directory, in place of the shipped one")
    arguments = parser.parse_args()
    utterances = pyframe.read_corpus(arguments.corpora / "timit-sample")[:: 10 if arguments.quick else 1]
    own_errors = compute_boundary_errors(ScoringSystem(pyframe.load(arguments.model)), utterances)
    decoder, error_pairs = sphinx_peer.create_decoder(), []
    for utterance, errors in zip(utterances, own_errors, strict=True):
        expected = np.array([(word.start, word.end) for word in utterance.word_times])
        peer_times = sphinx_peer.align_words(
            decoder, utterance.audio, " ".join(word.label for word in utterance.word_times)
        )
        if errors is not None and len(peer_times or ()) == len(expected):
            error_pairs.append([errors.ravel(), np.abs(peer_times - expected).ravel()])
    own, peer = np.hstack(error_pairs)
    fractions = ", ".join(f"{np.mean(errors <= BOUNDARY_TOLERANCE_SECONDS):.1%}" for errors in (own, peer))
    common.report_figure(
        f"word boundaries within 25 ms ({len(error_pairs)} sentences): ours, PocketSphinx's", fractions, "75%"
    )
    common.report_figure(
        f"mean error, {1000 * own.mean():.1f} ms, over PocketSphinx's", f"{own.mean() / peer.mean():.2f}", "0.8"
    )


if __name__ == "__main__":
    main()
