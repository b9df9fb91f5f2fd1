"""Inside training code."""

import concurrent.futures

import pytest
import threadpoolctl
import torch

import rbfcs
from cases import assert_scores, skewed
from rbfcs import reference


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture(params=[(30_000, 6), (600, 140)], ids=["narrow", "wide"])
def x(request, rng):
    return torch.tensor(skewed(rng, *request.param), dtype=torch.float32)


def test_tensors_that_require_grad(x, device):
    leaf = x.to(device).requires_grad_()
    scores = rbfcs.sensitivities(leaf * 2, torch.ones(len(x), device=device, requires_grad=True))
    assert not scores.requires_grad and scores.device == leaf.device
    assert_scores(scores.cpu(), reference.sensitivities(x.detach(), tol=1e-4))


def test_autocast_and_other_global_settings_change_nothing(x, device):
    x = x.to(device)
    expected = rbfcs.sensitivities(x, norm=1, components=4)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast(device, torch.bfloat16), torch.inference_mode(), torch.device("meta"):
            assert torch.equal(rbfcs.sensitivities(x, norm=1, components=4), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_under_torch_compile(x, device):
    def step(rows):
        scores = rbfcs.sensitivities(rows.tanh())
        return (rows[:, 0] * scores)[rbfcs.AliasTable(scores).draw(9, seed=0)]

    compiled = torch.compile(step, backend="aot_eager")
    for rows in (x.to(device), x[:500].to(device) / 3):
        torch.testing.assert_close(compiled(rows), step(rows))


def test_from_several_threads(x, device):
    inputs = [x.roll(shift, 0).to(device) for shift in range(12)]
    limits = threadpoolctl.threadpool_info()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = list(pool.map(rbfcs.sensitivities, inputs))
    assert threadpoolctl.threadpool_info() == limits
    assert all(map(torch.equal, found, map(rbfcs.sensitivities, inputs)))


@pytest.mark.filterwarnings("ignore:.*(fork|worker)")
def test_in_a_forked_data_loader_worker(x):
    expected = rbfcs.sensitivities(x)  # both our pool and torch's have started before the fork
    torch.ones(500, 500) @ torch.ones(500, 500)
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    loader = torch.utils.data.DataLoader([x] * 3, None, collate_fn=rbfcs.sensitivities, **options)
    assert [torch.equal(scores, expected) for scores in loader] == [True] * 3


def test_expanded_and_negated_views(device):
    row = torch.tensor([[1.0, 2, 3]], device=device)
    assert_scores(rbfcs.sensitivities(row.expand(50, 3)).cpu(), torch.full((50,), 2 / 50))
    assert torch.equal(rbfcs.lift((row * 1j).conj().imag), rbfcs.lift(-row))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_work_stays_on_the_current_stream(x):
    expected, source = rbfcs.sensitivities(x.cuda()), x.cuda()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(source)
        torch.cuda._sleep(10**8)
        assert torch.equal(rbfcs.sensitivities(late.copy_(source)), expected)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_weights_on_another_device(x):
    with pytest.raises(ValueError, match="weights is on cpu, but the data is on cuda:0"):
        rbfcs.sensitivities(x.cuda(), torch.ones(len(x)))
