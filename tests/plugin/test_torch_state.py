import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from pyframe._utils.serialization import dump_state, restore_state
from pyframe.plugin import Scorer
from pyframe.testing import check_plugin, run_checks


class ProjectionScorer(Scorer):
    """Minus the distance from the centroid, after a random projection."""

    def fit(self, segments):
        torch.manual_seed(self.seed)
        vectors = torch.from_numpy(segments.pooled("features"))
        network = torch.nn.Linear(vectors.shape[1], 8)
        self.state_, self.center_ = network.state_dict(), network(vectors).mean(dim=0)
        return self

    def prepare(self):
        self._network = torch.nn.Linear(*reversed(self.state_["weight"].shape))
        self._network.load_state_dict(self.state_)

    @torch.no_grad()
    def score(self, segments):
        return -(self._network(torch.from_numpy(segments.pooled("features"))) - self.center_).norm(dim=1).numpy()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_state_dict_round_trip_is_exact(dtype):
    torch.manual_seed(0)
    expected = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).to(dtype).state_dict()
    expected |= {"mask": torch.tensor([True, False]), "transposed": expected["0.weight"].T}
    restore_state(restored := SimpleNamespace(), dump_state(SimpleNamespace(state_=expected)))
    assert list(restored.state_) == list(expected)
    torch.testing.assert_close(restored.state_, dict(expected), rtol=0, atol=0)


def test_scorer_with_state_dict_passes_checks():
    check_plugin(ProjectionScorer)


def test_saving_a_module_gets_advice():
    class ModuleScorer(ProjectionScorer):
        def fit(self, segments):
            self.network_ = torch.nn.Linear(1, 1)
            return super().fit(segments)

    assert "state_dict()" in {check: problem for _, check, problem in run_checks(ModuleScorer)}["saving"]


def test_loading_other_plugins_does_not_import_torch():
    code = """
import sys, pyframe
model = pyframe.load()
for name in model.scorers:
    model.configure_scoring(scorer=name)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
