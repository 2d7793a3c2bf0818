"""That tensors stay on the device that is asked for. No test here needs or measures a real GPU."""

import pytest
import torch

from botorch_pareto_shell import Campaign, CandidatePool, ShellTracker, screen_dataset, simulate
from botorch_pareto_shell.pareto import is_non_dominated
from tests.lab import GOAL, OBJECTIVES, OUTCOMES, blanked, command, printed, reactions
from tests.pretend_gpu import PretendGPU

pytestmark = pytest.mark.filterwarnings("ignore::botorch_pareto_shell.NoSkillWarning")

KNOWN = reactions()
TABLE = blanked(KNOWN)


@pytest.fixture
def gpu(monkeypatch):
    generator = torch.Generator
    monkeypatch.setattr(torch, "Generator", lambda device=None: generator())
    with PretendGPU() as mode:
        yield mode


def test_the_stand_in_refuses_what_cuda_refuses(gpu):
    there = torch.ones(2, device="cuda") * 2
    with pytest.raises(AssertionError, match="two devices"):
        there + torch.ones(2)
    with pytest.raises(AssertionError, match="NumPy"):
        there.numpy()


@pytest.mark.parametrize(
    "options",
    [
        *({"objectives": OBJECTIVES, "method": m} for m in ("pnd", "hpi", "ehvi", "random")),
        *({"objectives": OBJECTIVES, "model": model} for model in ("forest", "correlated")),
        {"objectives": OBJECTIVES, "model": "forest", "method": "scv"},
        {"objectives": OBJECTIVES, "constraints": "cost <= 2000"},
        {"hit": "yield >= 70", "ignore": "cost", "budget": 20},
        {"hit": "yield >= 70", "ignore": "cost", "budget": 20, "model": "neighbors"},
    ],
)
def test_a_campaign_picks_on_the_device_what_it_picks_on_the_cpu(gpu, options):
    tracker = ShellTracker()
    campaign = Campaign(TABLE, device="cuda", callbacks=[tracker], **options)
    assert campaign.pool.X.device.type == "cuda"
    picks = campaign.suggest(3)
    assert list(picks.index) == list(Campaign(TABLE, **options).suggest(3).index)
    campaign.observe(KNOWN.loc[picks.index])
    assert len(tracker.history) == 15
    assert len(campaign.predict(KNOWN[:3])) == 3


def test_scoring_more_rows_copies_no_more_to_the_host(gpu):
    copied = []
    for rows in (3000, 30_000):
        campaign = Campaign(blanked(reactions(rows)), OBJECTIVES, method="pnd", device="cuda")
        before = gpu.copied
        campaign.suggest()
        copied.append(gpu.copied - before)
    assert copied[1] < 1.2 * copied[0]


def test_the_fronts_of_draws_are_found_without_a_copy_to_the_host(gpu):
    draws = torch.randint(4, (5, 30, 3)).double()
    found = is_non_dominated(draws.to("cuda"))
    assert gpu.copied == 0
    assert torch.equal(found.cpu(), is_non_dominated(draws))


def test_ax_takes_a_device(gpu):
    from ax.api.client import Client

    from botorch_pareto_shell.ax import pool_parameters, pool_strategy

    results = KNOWN[OUTCOMES].set_axis(["gain", "cost"], axis=1)
    pool, client = CandidatePool(KNOWN, outcomes=OUTCOMES), Client()
    client.configure_experiment(parameters=pool_parameters(pool))
    client.configure_optimization(objective="gain, -cost")
    client.set_generation_strategy(strategy := pool_strategy(pool, device="cuda"))
    for _ in range(2):
        for trial, point in client.get_next_trials(4).items():
            client.complete_trial(trial, results.loc[point["row"]].to_dict())
    assert (strategy.evidence.X.device.type, pool.X.device.type) == ("cuda", "cpu")
    assert set(client.predict([{"row": 3}])[0]) == set(results)
    assert client.get_pareto_frontier()


def test_replays_streams_and_commands_take_a_device(gpu, tmp_path):
    settings = {"methods": "auto", "n_steps": 2, "repeats": 1}
    runs = simulate(KNOWN, OBJECTIVES, device="cuda", **settings)
    assert runs.equals(simulate(KNOWN, OBJECTIVES, **settings))
    blanked(reactions(4000)).infer_objects().to_parquet(path := tmp_path / "table.parquet")
    assert screen_dataset(path, OBJECTIVES, keep=9, device="cuda").pool.X.device.type == "cuda"
    before = gpu.copied
    assert len(printed("suggest", path, *GOAL, "--device", "cuda")) == 1
    assert gpu.copied > before
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    done = command("report", path, *GOAL, "--device", "cuda", "-o", tmp_path / "report.html")
    assert done.exit_code == 0, done.stderr


def test_a_device_that_is_not_there_is_named():
    for name in ("gpu", "cuda:99"):
        with pytest.raises(ValueError, match=f"device '{name}'"):
            Campaign(TABLE, OBJECTIVES, device=name)


def test_labels_are_classified_on_the_device(gpu):
    table = KNOWN.drop(columns=OUTCOMES).assign(works=(KNOWN["yield"] > 50).astype(float))
    table.loc[table.index[20:], "works"] = None
    there, here = (Campaign(table, hit="works", model="gp", device=d) for d in ("cuda", "cpu"))
    assert list(there.suggest(2).index) == list(here.suggest(2).index)
