"""The rivals, against values that other implementations keep, and against the laws that all of them obey.

Values for which a test names no source were computed from the equations by a second program.
"""

from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sequences import listed, resume, run, run_orders, written

import cuewise
from cuewise.generative.trials import Trials, stack, take
from cuewise.inference.jax_helpers import ANY_KEY, float64
from cuewise.inference.registry import LEARNERS
from cuewise.inference.rivals import alcove, pearce
from cuewise.inference.rivals.exemplars import Exemplars

RIVALS = [name for name, each in LEARNERS.items() if each.model is None]
TYPES = {"a": "I1.PC1 -> C1", "b": "I1.PR1 -> R1", "c": "I2.PC2 -> C2", "d": "I2.PR2 -> R2"}
OUTCOMES = ["C1", "R1", "C2", "R2"]
STANDARD = ["4 A -> US(0.8)", "4 A.B -> US(0.8)", *["B.C -> -", "A -> US(0.8)"] * 3, "2 A.C -> -", "A -> ?"]
close = partial(assert_allclose, rtol=0)


def base_rates(letters, tests, types=TYPES):
    return written([*(types[each] for each in letters), *(f"{each} -> ?" for each in tests)], outcomes=OUTCOMES)


def test_exit_gives_catlearns_stored_values():
    """catlearn 1.1, test_slpEXIT.RData. It has every exemplar from trial 1, which moves them by up to 1e-5."""
    training = [0.25, 0.26658913, 0.37720274, 0.16896221, 0.09832467, 0.45786239, 0.15399959, 0.68079665]
    tests = {"I1": 0.62210357, "PC1": 0.67743162, "PR1": 0.20072732, "I2": 0.13148770, "PC2": 0.13089165}
    tests |= {"PR2": 0.20899706, "PC1.PR1": 0.50109553, "PC2.PR2": 0.14233255, "I1.PC1.PR1": 0.67651621}
    tests |= {"I2.PC2.PR2": 0.08673227, "I1.PC2": 0.38243387, "I1.PR2": 0.46667750, "I2.PC1": 0.41544488}
    tests |= {"I2.PR1": 0.13624223, "PC1.PR2": 0.50696254, "PC2.PR1": 0.13653923}
    tests |= {"I1.PC1.PR2": 0.69722293, "I2.PC2.PR1": 0.08080772}
    found = run("exit", base_rates("acbccada", tests))["probability"][:, 0]
    close(found, [*training, *tests.values()], atol=2e-5)


def test_exit_shows_highlighting():
    found = run("exit", listed("highlighting"))["probability"][-4:, 0]
    close(found, [0.985893, 0.017518, 0.951745, 0.299896], atol=2e-5)


@pytest.mark.slow
@pytest.mark.optimised(False)
def test_exit_is_near_the_ten_proportions_of_kruschke_1996():
    """P(common) and P(rare) for I, PC, PR, PC.PR and I.PC.PR, in Table 2 of Experiment 1."""
    people = [[0.746, 0.174], [0.933, 0.031], [0.040, 0.911], [0.353, 0.612], [0.580, 0.402]]
    computed = [[0.751, 0.143], [0.899, 0.027], [0.016, 0.944], [0.334, 0.594], [0.575, 0.387]]  # over 100 other orders
    design = cuewise.load_design("inverse-base-rate")
    orders = [design.schedules(run=number + 1)[0].trials for number in range(300)]
    tests = run_orders("exit", orders)["probability"][:, 120:130]
    by_order = (tests[:, ::2, :2] + tests[:, 1::2, 2:]) / 2
    close(by_order.mean(0), people, atol=0.05)
    error = by_order.std(0) * np.sqrt(1 / 100 + 1 / len(orders))
    assert (abs(by_order.mean(0) - computed) < 3 * error + 0.0005).all()


@pytest.mark.parametrize(
    ("rate", "attention_rate", "metric", "score"),
    [(0.5, 0.5, 1, 1.941658307), (0.255, 0.5, 3.25, 0.735004758), (0.99, 0.745, 3.25, 0.445371113)],
)
def test_compact_gives_its_authors_stored_scores(rate, attention_rate, metric, score):
    """Paskewitz & Jones (2020), simulation 3."""
    first = [f"{cues} -> I" for cues in "ACIL"] + [f"{cues} -> II" for cues in "EGOR"]
    second = [f"{a}.{b} -> I" for a, b in ("AB", "CD", "JK", "MN")]
    second += [f"{a}.{b} -> II" for a, b in ("EF", "GH", "PQ", "ST")]
    third = ["B.K -> III", "F.Q -> III", "D.N -> IV", "H.T -> IV"]
    tests = [f"{a}.{b} -> ?" for a, b in ("DQ", "HK", "DK", "HQ", "BT", "FN", "BN", "FT")]
    trials = written(first * 10 + second * 8 + third * 6 + tests, outcomes=["I", "II", "III", "IV"])
    possible = (np.arange(len(trials.cues)) >= 144)[:, None] == (np.arange(4) >= 2)
    trials = trials._replace(possible=possible, feedback=trials.feedback & possible)
    found = run("compact", trials, rate=rate, attention_rate=attention_rate, metric=metric)["probability"][-8:, 2]
    close(found[:4].sum() - found[4:].sum(), score, atol=1e-9)


def test_compact_gives_catlearns_stored_values():
    order = "aaccacbdaaadccbcbccacadaccacdbaaccdacbaacadcacabccbaaadcbcaa"
    order += "cadccdcbaacaacaadccbaadcbccaccaadbcadccabcaacadabcacaadcbcca"
    found = run("compact", base_rates(order, ["I1", "PR1", "PC1.PR1"]), rate=0.1, attention_rate=0.1)["probability"]
    close(found[-3:, :2], [[0.827846, 0.129354], [0.025139, 0.859882], [0.594277, 0.232569]], atol=5e-7)


def test_compact_gives_statsrats_stored_values_with_a_cue_for_each_pair():
    """statsrat leaves the floor out of one norm, which moves its values by 6e-7."""
    order = "cacdcaabcbacadacccdbaacacbcaacdaabacdaccbccaadacaccadbacacaa"
    order += "dcbcacbdccaaacbaccadcaacbacddccabaaccbacdacadccaabcabdccaaac"
    types = {letter: f"pair_{letter}.{trial}" for letter, trial in TYPES.items()}
    trials = base_rates(order, ["PC1", "PC1.PR1.pair_e", "PC2.PR2.pair_f"], types)
    found = run("compact", trials, rate=0.2, attention_rate=0.2, metric=2, response_scale=1)["probability"]
    close(found[-3:-1, :2], [[0.398107, 0.178270], [0.282958, 0.281550]], atol=6e-7 + 5e-7)


@pytest.mark.parametrize(
    ("parameters", "lead", "highlighting"),
    [({}, 0.1922, [0.5286, 0.3014]), ({"rate": 0.1, "attention_rate": 0.1}, -0.3436, [0.4447, 0.4666])],
)
def test_compact_on_base_rates_and_highlighting(parameters, lead, highlighting):
    common, rare = run("compact", listed("inverse-base-rate"), **parameters)["probability"][126, :2]
    close(rare - common, lead, atol=5e-5)
    close(run("compact", listed("highlighting"), **parameters)["probability"][-2:, 0], highlighting, atol=5e-5)


def test_mackintosh_gives_catlearns_stored_values():
    """test_slpMack75.RData, where the weights are cleared between the stages and attention is kept."""
    pairs = ["AV", "AW", "BV", "BW", "CX", "CY", "DX", "DY", "AX", "BY", "CV", "DW"]
    sizes = [1, 1, -1, -1, -1, -1, 1, 1, 1, -1, 1, -1]
    types = {key: f"{a}.{b} -> US({size})" for key, (a, b), size in zip("abcdefghijkl", pairs, sizes, strict=True)}
    order = "cefbagdhbedfgchabhefgadchbaedfgchfbcaegdhcgabedfgcbafedhbcfegahd" + "kjilijklljikjilkijkljklijikllijk"
    trials = written(types[each] for each in order)
    state, first = resume("mackintosh", take(trials, slice(64)))
    _, second = resume("mackintosh", take(trials, slice(64, None)), state._replace(weight=0 * state.weight))
    found = np.r_[first["prediction"], second["prediction"]][:, 0]
    stored = {3: -0.09, 9: 0.1638, 11: -0.09471474, 12: -0.24350787, 64: -0.9056783, 69: 0.33, 70: -0.33}
    stored |= {93: -1.10966286}
    close([*found[np.array([*stored]) - 1], found.sum()], [*stored.values(), 0.39486379], atol=1e-8)


@pytest.mark.parametrize(
    ("repeats", "rates", "weights", "saliences"),
    [
        (25, {}, [0.916791, 0.416453], [1.319932, 0.840667]),
        (100, {}, [0.999998, 0.450026], [1.402562, 1.869270]),
        (100, {"inhibition_rise": 0.02, "inhibition_fall": 0.03}, [0.999998, 0.537589], [1.402562, 0.957257]),
    ],
)
def test_esber_haselgrove_on_a_sure_cue_and_an_uncertain_one(repeats, rates, weights, saliences):
    found = run("esber-haselgrove", written(["A+", "B+", "A+", "B-"] * 100 + ["A?"]), **rates)
    close(found["weight"][4 * repeats, :, 0], weights, atol=1e-6)
    close(found["attention"][4 * repeats], saliences, atol=1e-6)
    sure, uncertain = found["attention"][::4].T
    assert np.flatnonzero(uncertain > sure)[:1].tolist() == ([] if rates else [73])


def test_pearce_hall_gives_what_palms_does():
    found = run("pearce-hall", written(STANDARD))
    close(found["weight"][-1, :, 0], [0.38534314, 0.15130041, -0.01490865], atol=1e-8)
    close(found["attention"][-1], [0.4832483, 0.412123, 0.47959636], atol=1e-8)


def test_associability_gives_cochran_and_cislers_stored_values():
    found = run("associability", written(["A+", "A-"] * 10 + ["10 A-"]))["prediction"][:, 0]
    close(found[[1, 2, 3, 19, 20, 29]], [0.2778, 0.1953419, 0.28696704, 0.40378385, 0.32525933, 0.15577893], atol=1e-8)


def test_the_hybrid():
    found = run("le-pelley-hybrid", written(STANDARD))
    close(found["weight"][-1, :, 0], [0.50847363, 0.14376156, -0.08826092], atol=1e-8)


def test_the_hybrid_with_fixed_salience_is_palms_extended_mackintosh():
    found = run("le-pelley-hybrid", written(STANDARD), first_salience=1, salience_rate=0)
    close(found["weight"][-1, :, 0], [0.48539998, 0.13421901, -0.13371521], atol=1e-8)


@float64
def test_the_hybrid_differs_from_palms_only_by_the_sign_of_the_error_in_salience():
    learner = LEARNERS["le-pelley-hybrid"]
    values = learner.values()
    trials = written(STANDARD)
    state = learner.init(values, trials.sizes, ANY_KEY)
    step = jax.jit(learner.step)
    for index in range(len(trials.cues) - 1):
        trial = take(trials, index)
        following, beliefs = step(values, state, trial)
        signed = state.salience + 0.15 * trial.cues * (trial.outcomes - beliefs["prediction"] - state.salience)
        state = following._replace(salience=signed.clip(0.5, 1))
    close(state.weight[:, 0], [0.50848772, 0.14377211, -0.07751774], atol=1e-8)


def test_pearces_similarity_is_that_of_alsims_manual():
    close(float64(pearce.similarity)(np.array([[1.0, 0, 1]]), np.array([0.0, 1, 1]), 2.0), [0.25], atol=1e-15)


def test_pearce_solves_negative_patterning():
    found = run("pearce", written(["A+", "B+", "AB-"] * 10 + ["A?", "B?", "AB?"]), rate=0.2)["prediction"][-3:, 0]
    close(found, [0.708759, 0.708759, 0.314555], atol=5e-7)
    state, _ = resume("pearce", written(["A+", "B+", "AB-"] * 300), rate=0.2)
    close(state.strength[:4, 0], [2, 2, -2, 0], atol=1e-6)


def knowing(points, outcomes=2):
    """ALCOVE's first state, with its exemplars fixed in advance."""
    count, cues = points.shape
    return alcove.State(Exemplars(points, np.ones(count, bool)), np.zeros((count, outcomes)), np.ones(cues) / cues)


def categorising(points, categories):
    asked = np.ones((*categories.shape, 2), bool)
    return Trials(points, np.eye(2)[categories], asked, asked)


def test_alcove_gives_catlearns_stored_values():
    points = np.loadtxt(
        """.6511 -1.5177 .407 -.9353 / 1.006 .1898 -.2843 -.9134 / .6745 .1733 -.4199 -1.3818
        -.4424 .6693 2.7805 -.4533 / -1.5419 -.2912 -1.4898 -.4593 / -.8916 .4258 .8141 -.5962
        -1.2977 .1226 .1353 1.9322 / .9694 .0059 -.6209 -.1873 / .6451 .6287 -.8904 1.0324
        -1.5231 -.0079 -.7041 -.2034 / -1.5174 -.2961 -.5246 -.2873 / .3051 .9219 .4551 -.4248
        1.1559 -.3372 -.7329 1.2986 / .8853 1.4833 -.2765 1.0774 / .9305 .0776 -.1429 -1.0717
        -.0089 .3389 .4944 1.5733""".replace("/", "\n").splitlines()
    )
    shown = np.array([11, 13, 16, 9, 4, 15, 16, 11, 15, 13, 9, 4])
    trials = categorising(points[shown - 1], 1 * np.isin(shown, [4, 11, 16]))
    values = {"distance": "euclidean", "specificity": 2, "attention_rate": 0.25, "rate": 0.75}
    _, beliefs = resume("alcove", trials, knowing(points), **values)
    stored = [0.5, 0.41397464, 0.58771402, 0.58757005, 0.4791736, 0.55493676]
    stored += [0.23947881, 0.09825014, 0.93509148, 0.90450734, 0.8797347, 0.18086511]
    close(softmax(beliefs["prediction"], 1)[:, 0], stored, atol=1e-8)


# Nosofsky, Gluck, Palmeri, McKinley & Glauthier (1994), Table 1: each type's categories, and errors per 1,000 by block.
SIX_TYPES = {
    "11110000": [211, 25, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    "11000011": [378, 156, 83, 56, 31, 27, 28, 16, 16, 8, 0, 2, 5, 3, 2, 0],
    "11100100": [459, 286, 223, 145, 81, 78, 63, 33, 23, 16, 19, 9, 8, 13, 9, 13],
    "11101000": [422, 295, 222, 172, 148, 109, 89, 63, 25, 31, 19, 25, 5, 0, 0, 0],
    "11100001": [472, 331, 230, 139, 106, 81, 67, 78, 48, 45, 50, 36, 31, 27, 16, 14],
    "10010110": [498, 341, 284, 245, 217, 192, 192, 177, 172, 128, 139, 117, 103, 98, 106, 106],
}


@float64
def six_types_misfit(in_advance, seed=0, orders=100):
    """ALCOVE's sum of squared errors. The first block has each stimulus once in each half, as in the experiment."""
    learner = LEARNERS["alcove"]
    values = learner.values()
    corners = np.array(list(np.ndindex(2, 2, 2)), float)
    rng = np.random.default_rng(seed)
    first = rng.permuted(np.tile(np.arange(8), (6, orders, 2, 1)), axis=-1).reshape(6, orders, -1)
    later = rng.permuted(np.tile(np.arange(8), (6, orders, 15, 2)), axis=-1).reshape(6, orders, -1)
    shown = np.concatenate([first, later], -1)
    categories = np.stack([np.array([*each], int)[own] for each, own in zip(SIX_TYPES, shown, strict=True)])
    trials = categorising(corners[shown], categories)
    state = knowing(corners)._replace(exemplars=Exemplars(corners, np.full(8, in_advance)))
    beliefs = jax.vmap(jax.vmap(partial(jax.lax.scan, partial(learner.step, values), state)))(trials)[1]
    right = (softmax(values["response_scale"] * np.asarray(beliefs["prediction"]), -1) * trials.outcomes).sum(-1)
    errors = 1 - right.reshape(6, orders, 16, 16).mean((1, 3))
    return ((errors - np.array([*SIX_TYPES.values()]) / 1000) ** 2).sum()


def test_alcove_fits_the_six_types_as_catlearns_does():
    close(six_types_misfit(in_advance=True), 0.1419, atol=0.003)


def test_alcove_with_one_outcome_chooses_as_with_two():
    """Attention learns from the error summed over outcomes, so one outcome needs twice the rate."""
    one = run("alcove", written(["A+", "AB-"] * 3), attention_rate=2 * 0.9856)["probability"]
    two = run("alcove", written(["A -> I", "A.B -> II"] * 3))["probability"]
    close(one[:, 0], two[:, 0], atol=1e-12)


def random_trials(seed):
    rng = np.random.default_rng(seed)
    feedback = (rng.random((24, 3)) < 0.8) & (rng.random((24, 1)) < 0.8)
    return Trials(
        (rng.random((24, 4)) < 0.5) * 1.0, (rng.random((24, 3)) < 0.4) * 1.0 * feedback, feedback | True, feedback
    )


@pytest.mark.parametrize("name", RIVALS)
def test_the_order_of_cues_and_outcomes_and_a_test_trial_change_nothing(name):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        trials = random_trials(seed)
        usual = run(name, trials)["prediction"]

        cues, outcomes = rng.permutation(4), rng.permutation(3)
        renamed = trials.with_columns(cues, outcomes)
        close(run(name, renamed)["prediction"], usual[:, outcomes], atol=1e-7)

        trained = trials.feedback.any(1)
        other_tests = trials._replace(cues=np.where(trained[:, None], trials.cues, 1 - trials.cues))
        close(run(name, other_tests)["prediction"][trained], usual[trained], atol=1e-12)


@pytest.mark.parametrize("name", ["mackintosh", "pearce-hall", "associability", "le-pelley-hybrid"])
def test_a_rule_for_one_outcome_is_unchanged_by_outcomes_that_repeat_it(name):
    trials = random_trials(0)
    repeated = Trials(trials.cues, *(part[:, [0, 0, 0]] for part in trials[1:4]))
    alone = repeated._replace(feedback=repeated.feedback & (np.arange(3) == 0))
    close(run(name, repeated)["prediction"][:, 0], run(name, alone)["prediction"][:, 0], atol=1e-12)


@pytest.mark.parametrize("name", ["pearce", "alcove"])
def test_a_tuned_memory_has_just_enough_room(name):
    """That it changes no belief is among the things that `check` tests."""
    learner = LEARNERS[name]
    trials = stack([written(["A+", "AB-", "A+", "B?"]), written(["A+", "AB-", "B+", "B?"])])
    tuned = learner.tuned(learner.values(), trials)
    assert len(tuned.init(learner.values(), trials.sizes, ANY_KEY)[0].used) == 3


@pytest.mark.parametrize(
    ("name", "trial", "message"),
    [
        *((name, "A(-1) -> US", "cues of 0 or more") for name in ("exit", "compact", "mackintosh", "pearce")),
        ("pearce-hall", "A -> US(-1)", "outcomes of 0 or more"),
        ("le-pelley-hybrid", "A -> US(2)", "outcomes from 0 to 1"),
        ("alcove", "A -> US(2)", "outcomes of 0 or 1"),
    ],
)
def test_what_a_source_does_not_cover_is_refused(name, trial, message):
    with pytest.raises(cuewise.InputError, match=f"{name} is defined only for {message}, but trial 2"):
        run(name, written(["A -> US", trial]))


def test_too_long_a_sequence_for_exemplars_is_refused():
    with pytest.raises(cuewise.InputError, match="up to 100,000 trials"):
        LEARNERS["exit"].check({}, written(["A+"]).padded(100_001))
