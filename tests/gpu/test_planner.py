"""What is learnt of a card from JAX, which device a job gets, and what is planned for it there."""

import jax
import pytest

import jaxml
from jaxml.training.backend import devices
from jaxml.training.backend.gpu.card import Card
from jaxml.training.backend.gpu.choice import Float32WouldUseGpu
from jaxml.training.backend.gpu.estimates import needed_bytes
from jaxml.training.backend.gpu.plan import MULTIPLY, THREE_TERMS
from jaxml.training.backend.plan import Shapes
from jaxml.training.backend.planner import Planner
from tests.gpu.cards import H100, RTX_3060, T4, device
from tests.training.reference import MODELS, problem

each_card = pytest.mark.parametrize("card", [H100, T4, RTX_3060], ids=["H100", "T4", "RTX 3060"])
each_dtype = pytest.mark.parametrize("itemsize", [4, 8], ids=["float32", "float64"])


class With(Planner):
    """For a machine with these cards and so many cores."""

    def __init__(self, *cards, cores=8):
        self.cards, self.cores = list(cards), cores

    def gpus(self, required):
        return self.cards

    def machine(self, chosen):
        return super().machine(chosen)._replace(cores=self.cores)

    def choose(self, shapes, rounds, wanted="auto", home=None, seeds=1):
        chosen, advice = self.devices(wanted, shapes, shapes.runs * seeds, rounds, home)
        return chosen[0].platform, advice

    def plan_for(self, shapes):
        return self.plan(shapes, self.machine(self.cards))


def logistic(rows, features, itemsize, runs=64, **rest):
    numbers = rows * (features + 2)
    return Shapes(rows, features, features + 1, runs, itemsize, linear=True, table_numbers=numbers, **rest)


def network(itemsize, **rest):
    return Shapes(5000, 400, 10_285, 64, itemsize, scores=26, table_numbers=5000 * 402, **rest)


@pytest.mark.parametrize(("card", "float32", "float64"), [(H100, 67, 34), (T4, 8.1, 0.25), (RTX_3060, 12.7, 0.2)])
def test_a_cards_speed_is_a_little_under_its_makers_figure(card, float32, float64):
    for itemsize, teraflops in (4, float32), (8, float64):
        assert 0.6 < Card.of(card).flops(itemsize) / teraflops / 1e12 < 1


@pytest.mark.parametrize(
    ("name", "capability", "three_terms", "kernels"),
    [
        ("NVIDIA H200", "9.0", True, True),
        ("NVIDIA B200", "10.0", True, False),
        ("NVIDIA A100-SXM4-40GB", "8.0", True, False),
        ("NVIDIA L4", "8.9", True, False),
        ("NVIDIA GeForce RTX 4090", "8.9", False, False),
        ("NVIDIA GeForce RTX 5090", "12.0", False, False),
        ("Tesla V100-SXM2-16GB", "7.0", False, False),
        ("AMD Instinct MI300X", "gfx942", False, False),
    ],
)
def test_what_each_card_may_use(monkeypatch, name, capability, three_terms, kernels):
    monkeypatch.delenv("JAXML_GPU_KERNELS", raising=False)
    card = device(name, capability, 100, 4e10)
    assert (Card.of(card).three_terms, Card.of(card).kernels) == (three_terms, kernels)
    monkeypatch.setenv("JAXML_GPU_KERNELS", "0")
    assert not Card.of(card).kernels


@pytest.mark.parametrize(
    ("stats", "memory"),
    [({"bytes_limit": 3e9}, 3e9), (None, 6e9), ({"bytes_in_use": 0}, 6e9), ({"bytes_limit": 0}, 6e9)],
)
def test_an_allocator_with_no_limit_gets_a_share_of_the_card(stats, memory):
    planner = With(device("Tesla T4", "7.5", 40, 8e9, stats))
    assert planner.machine(planner.cards).memory == memory
    assert planner.plan_for(logistic(10**7, 30, 8)).block * 64 * 8 < memory / 16


@each_card
@each_dtype
def test_small_and_short_jobs_stay_on_the_cpu_without_a_word(card, itemsize):
    for shapes, rounds in [
        (logistic(118, 27, itemsize), 5000),
        (logistic(100, 2, itemsize, runs=1), 10**9),
        (logistic(2**20, 128, itemsize), 10),
        (logistic(2**20, 128, itemsize, runs=4, stops_early=True), 5000),
        (logistic(50_000, 20, itemsize, runs=8, batch_size=8), 10_000),
    ]:
        assert With(card).choose(shapes, rounds) == ("cpu", ())


@each_card
@each_dtype
@pytest.mark.parametrize("job", [lambda itemsize: logistic(2**20, 128, itemsize), network], ids=["logistic", "network"])
def test_a_long_job_gets_the_card_unless_its_float64_is_slower_than_the_cpus(card, itemsize, job):
    is_slow = itemsize == 8 and card is not H100
    expected = ("cpu", (Float32WouldUseGpu(card.device_kind),)) if is_slow else ("gpu", ())
    assert With(card).choose(job(itemsize), 5000) == expected
    assert With(card).choose(job(itemsize), 5000, "cpu") == ("cpu", ())
    assert With(card).choose(job(itemsize), 1, "gpu") == ("gpu", ())


def test_seeds_take_turns_on_a_card_and_share_the_cores_of_a_cpu():
    shapes = network(4, batch_size=32)._replace(runs=4)
    assert With(H100, cores=1).choose(shapes._replace(runs=32), 2000)[0] == "gpu"
    assert With(H100, cores=1).choose(shapes._replace(runs=1), 2000, seeds=32)[0] == "cpu"


@each_card
@each_dtype
def test_a_table_goes_to_a_card_only_if_it_fits(card, itemsize):
    def filling(share):
        return logistic(int(share * 0.75 * card.device_memory_bytes_limit / 130 / itemsize), 128, itemsize)

    def platform(planner, shapes):
        return planner.choose(shapes, 10**5, home=card)[0]  # rows that are on the card stay there whenever they can

    assert [platform(With(card), filling(share)) for share in (0.7, 0.9, 1.4)] == ["gpu", "cpu", "cpu"]
    assert needed_bytes(filling(0.7), With(card).plan_for(filling(0.7))) < 0.75 * card.device_memory_bytes_limit
    assert (platform(With(card, card), filling(1.4)), With(card, card).plan_for(filling(1.4)).mesh) == ("gpu", (1, 2))
    with pytest.raises(jaxml.InputError, match=f"GB of the {card.device_kind}. Use device 'auto' or 'cpu'"):
        With(card).choose(filling(1.4), 1, "gpu")


def test_ten_gigabytes_do_not_go_to_a_card_of_six_nor_three_to_one_that_is_half_full():
    def rtx_2060(in_use):
        return With(device("NVIDIA GeForce RTX 2060", "7.5", 30, 6.4e9, {"bytes_limit": 4.8e9, "bytes_in_use": in_use}))

    ten, three = (logistic(int(size / 130 / 4), 128, 4) for size in (10e9, 3e9))
    jobs = (0, ten), (0, three), (2.4e9, three)
    assert [rtx_2060(in_use).choose(shapes, 5000)[0] for in_use, shapes in jobs] == ["cpu", "gpu", "cpu"]


@each_card
@each_dtype
def test_three_terms_are_for_fixed_steps_in_float32_on_a_data_centre_card(card, itemsize):
    def products(shapes):
        return With(card).plan_for(shapes).products

    fixed = [
        logistic(5000, 30, itemsize, runs=1),
        network(itemsize),
        network(itemsize, batch_size=1024, stops_early=True),
    ]
    assert set(map(products, fixed)) == {THREE_TERMS if card is H100 and itemsize == 4 else None}
    assert products(network(itemsize, has_tolerance=True)) is products(network(itemsize, own_optimizer=True)) is None
    assert products(network(itemsize, batch_size=32)) is None
    assert products(logistic(118, 27, itemsize)) == MULTIPLY


def test_the_estimate_is_above_what_plain_jax_took_on_an_h200_and_within_a_factor_of_three():
    """Microseconds a step for 64 runs, with JAX 0.11.2."""
    for shapes, microseconds in [
        (logistic(128, 32, 8), 9.34),
        (logistic(2**20, 128, 4), 1419),
        (logistic(2**20, 128, 8), 2425),
        (network(4), 569),
        (network(8), 594),
    ]:
        assert 1 < With(H100).plan_for(shapes).round_seconds * 1e6 / microseconds < 3


def test_the_advice_reaches_the_result_and_validation_rows_are_counted():
    class Noting(With):
        def devices(self, wanted, shapes, runs, rounds, home):
            self.numbers = shapes.table_numbers
            return super().devices(wanted, logistic(2**20, 128, shapes.itemsize), 64, 5000, home)

    planner, rows = Noting(T4), problem("logistic", 40, 3)
    result = jaxml.train(MODELS["logistic"], *rows, validation=rows, learning_rate=[1, 2], steps=1, planner=planner)
    assert (result.device, result.notices, planner.numbers) == ("cpu", (Float32WouldUseGpu("Tesla T4"),), 80 * 5)
    assert "dtype = 'float32'" in result.warnings[0]


def test_the_error_for_a_missing_gpu_keeps_jaxs_reason(monkeypatch):
    def failing(platform):
        raise RuntimeError("the driver is\ntoo old" if platform == "cuda" else "there is none")

    monkeypatch.setattr(jax, "devices", failing)
    with pytest.raises(
        jaxml.InputError, match=r"no GPU here\. It says: the driver is too old\. .*(cuda12|JAX_PLATFORMS)"
    ):
        devices.require("gpu")
