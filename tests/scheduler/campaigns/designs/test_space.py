from collections import Counter
from itertools import product

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats

from labquota_base.errors import InputError
from scheduler.campaigns.designs.space import Space, as_text
from scheduler.campaigns.designs.space_spec import Constraint, Factor


def space_of(*constraints, **factors):
    factors = TypeAdapter(dict[str, Factor]).validate_python(factors)
    space = Space(factors, [Constraint(**each) for each in constraints])
    space.check()
    return space


def span(low, high, step=None, **more):
    return {"low": low, "high": high, "step": step, **more}


def drawn(space, count, seed=0):
    designs = space.draw(count, np.random.default_rng(seed))
    assert len(designs) == count
    assert all(space.rounded(design) == design for design in designs[:200])
    return {name: np.array([design[name] for design in designs]) for name in space.factors}


PERCENT = span(0, 100, 1)
REACTION = space_of(
    {"sum": ["a", "b"], "at_most": 100},
    t=span(30, 120.3, 0.5),
    base=["DBU", "TEA"],
    rpm=[100, 400],
    a=PERCENT,
    b=PERCENT,
)
DESIGN = {"t": 80.5, "base": "DBU", "rpm": 100, "a": 10, "b": 70}


def test_values_are_rounded_to_their_steps_and_equal_designs_have_one_id():
    given = {"b": np.float32(69.6), "a": 10.4, "rpm": 100.0, "base": np.str_("DBU"), "t": 80.6}
    rounded = REACTION.rounded(given)
    assert repr(rounded) == repr(DESIGN)
    assert REACTION.id_of(rounded) == REACTION.id_of(DESIGN) != REACTION.id_of(DESIGN | {"a": 11})
    assert REACTION.rounded(DESIGN | {"t": 120.3})["t"] == 120
    assert repr(REACTION.from_text(as_text(DESIGN))) == repr(DESIGN)


def test_numbers_reach_a_lab_without_binary_noise_or_an_exponent():
    space = space_of(x=span(-0.3, 1, 0.1), y=span(1e-9, 1, log=True), z=span(-1, 1))
    design = space.rounded({"x": 0.31, "y": 2e-7, "z": 0.1 + 0.2})
    assert as_text(design) == {"x": "0.3", "y": "0.0000002", "z": "0.3"}
    assert as_text(space.rounded({"x": -0.01, "y": 1, "z": -0.0})) == {"x": "0", "y": "1", "z": "0"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": 121}, "t is 121, and must be at most 120.3"),
        ({"t": 29.9}, "t is 29.9, and must be at least 30"),
        ({"t": 10**400}, "must be at most 120.3"),
        ({"t": "80"}, "t is '80', and must be a finite number"),
        ({"t": float("nan")}, "t is nan, and must be a finite number"),
        ({"a": True}, "a is True, and must be a finite number"),
        ({"base": "dbu"}, "base is 'dbu', and must be one of 'DBU', 'TEA'"),
        ({"rpm": 200}, "rpm is 200, and must be one of 100, 400"),
        ({"a": 31}, r"a \+ b is 101, and must be at most 100"),
        ({"bsae": "DBU"}, "there is no factor 'bsae'. Did you mean 'base'"),
    ],
)
def test_a_design_outside_the_space_is_refused_with_the_factor_and_the_bound(change, message):
    with pytest.raises(InputError, match=message):
        REACTION.rounded(DESIGN | change)


def test_rounding_alone_never_puts_a_design_outside_its_constraints():
    mixture = space_of({"sum": ["a", "b", "c"], "equals": 100}, a=PERCENT, b=PERCENT, c=PERCENT)
    assert mixture.rounded({"a": 33.3, "b": 33.3, "c": 33.4}) == {"a": 33, "b": 33, "c": 34}
    with pytest.raises(InputError, match="is 90, and must be equal to 100"):
        mixture.rounded({"a": 30, "b": 30, "c": 30})
    assert sum(mixture.nearest({"a": 30, "b": 30, "c": 30}).values()) == 100


def test_draws_are_even_on_each_scale_and_reach_both_ends():
    found = drawn(space_of(x=span(2, 6), y=span(1e-4, 1, log=True), n=span(1, 3, 1)), 3000)
    assert stats.kstest(found["x"], stats.uniform(2, 4).cdf).pvalue > 0.01
    assert stats.kstest(found["y"], stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    assert stats.chisquare(np.bincount(found["n"])[1:]).pvalue > 0.01


def test_a_mixture_is_drawn_from_the_flat_dirichlet_distribution():
    found = drawn(
        space_of({"sum": list("abcde"), "equals": 1}, **dict.fromkeys("abcde", span(0, 1))), 1500
    )
    assert np.allclose(sum(found.values()), 1, atol=1e-9, rtol=0)
    for amounts in found.values():
        assert stats.kstest(amounts, stats.beta(1, 4).cdf).pvalue > 0.002


def test_a_thin_region_is_drawn_along_its_whole_length():
    slab = {"sum": {"a": 1, "b": -1}, "at_least": 0, "at_most": 0.01}
    found = drawn(space_of(slab, a=span(0, 100), b=span(0, 100)), 1000)
    assert (np.abs(found["a"] - found["b"] - 0.005) < 0.0053).all()
    assert stats.kstest(found["a"], stats.uniform(0, 100).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("weights", "total"), [((1, 1, 1), 6), ((3, 7, 11), 100), ((101, 257, 1009), 4331)]
)
def test_an_equality_on_steps_gives_every_solution_and_no_other(weights, total):
    rule = {"sum": dict(zip("abc", weights, strict=True)), "equals": total}
    found = drawn(space_of(rule, **dict.fromkeys("abc", span(0, 12, 1))), 1000)
    solutions = {each for each in product(range(13), repeat=3) if np.dot(each, weights) == total}
    assert set(Counter(zip(*found.values(), strict=True))) == solutions


def test_designs_drawn_near_another_are_in_the_space_and_some_are_very_near():
    space = space_of({"sum": list("abc"), "equals": 1}, **dict.fromkeys("abc", span(0, 1)))
    rng = np.random.default_rng(0)
    near = space.draw_near(np.tile([0.9, 0.1, 0], (300, 1)), space.draw_points(100, rng), rng)
    assert near.min() >= 0
    assert np.allclose(near.sum(axis=1), 1)
    assert (np.abs(near - [0.9, 0.1, 0]).max(axis=1) < 0.01).sum() > 30


def test_features_are_scaled_numbers_and_one_hot_text():
    space = space_of(x=span(1, 100, log=True), base=["DBU", "TEA"], rpm=[100, 200, 500])
    assert np.allclose(space.encode([{"x": 10, "base": "TEA", "rpm": 200}]), [[0.5, 0, 1, 0.25]])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"sum": ["a", "b"], "equals": 15}], r"has a \+ b equal to 15\."),
        (
            [
                {"sum": ["a"], "at_least": 60},
                {"sum": ["b"], "at_most": 90},
                {"sum": {"a": 2, "b": 1}, "at_most": 100},
            ],
            r"has a at least 60, and 2 \* a \+ b at most 100\.",
        ),
        ([{"sum": ["a", "bb"], "at_most": 1}], "no factor 'bb'. Did you mean 'b'"),
        ([{"sum": ["a", "base"], "at_most": 1}], "'base' is a list of choices"),
    ],
)
def test_constraints_that_cannot_be_met_are_named(rules, message):
    with pytest.raises(InputError, match=message):
        space_of(*rules, a=span(0, 100, 10), b=span(0, 100, 10), base=["DBU"])
