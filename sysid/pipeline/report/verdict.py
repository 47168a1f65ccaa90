"""What the evidence amounts to, in plain words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sysid.pem import DynamicFit, ResidualTest, excitation_order
from sysid.pem.regressors import input_name
from sysid.pipeline.report.checks import Guarantee, HeldOut, fits_well
from sysid.pipeline.report.results import rounded, settles, settling_samples
from sysid.pipeline.report.structure import Choice


def escape(text: str) -> str:
    """Text that stays text in HTML, in Markdown and under MathJax."""
    inert = re.sub(r"""[&<>"'*_`\\\[\]{}$~\n\r]""", lambda found: f"&#{ord(found[0])};", text)
    return re.sub("&#(36|92);", r"<span>\g<0></span>", inert)  # MathJax pairs within one element


@dataclass(frozen=True, repr=False)
class Verdict:
    """A `headline`, and the findings behind it by topic. `grade` is "good", "fair" or "poor"."""

    title: str
    grade: str
    headline: str
    findings: list[tuple[str, str]]

    def __repr__(self) -> str:
        lines = [f"{topic}: {text}" for topic, text in self.findings]
        return "\n".join([self.title, self.headline, *lines])

    def _repr_html_(self) -> str:
        items = "".join(f"<li><b>{topic}.</b> {escape(text)}</li>" for topic, text in self.findings)
        return (
            f'<div class="verdict {self.grade} tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(self.title)}</p><h2>Verdict: {escape(self.headline)}</h2>"
            f"<ul>{items}</ul></div>"
        )


def _listed(names: tuple[str, ...]) -> str:
    return " and ".join(f"“{name}”" for name in names)


def _about_model(choice: Choice, fit: DynamicFit) -> Iterator[str]:
    n = len(choice.record)
    origin = {0: "from the orders that you gave", n: "chosen on the whole record"}
    yield f"{choice.orders}, {origin.get(choice.seen, 'chosen on the first half of the record')}."
    if len(fit.params) <= 10:
        yield f"{fit.model}."
    if not getattr(fit, "converged", True):
        yield "The search for its parameters did not converge; try lower orders, or nc = 0."
    if n < 15 * len(fit.params) or n < 80:
        yield f"{n} samples are few for it, and the tests can miss much: record more."


def _about_input(choice: Choice, fit: DynamicFit) -> Iterator[str]:
    if choice.constant:
        yield f"Left out, because a constant input shows no effect: {_listed(choice.constant)}."
        yield "Vary it in the next experiment, or start recording before the step."
    if choice.idle:
        yield f"No effect of {_listed(choice.idle)} was found, so the model has no input."
        yield "Try larger moves, or set nb and nk if you know the delay."
    for name, signal in zip(choice.record.u_names, choice.record.inputs, strict=True):
        if (order := excitation_order(signal, max_order=8)) < 8:
            yield f"“{name}” is exciting of order {order} only, so it tests few frequencies;"
            yield "the response at the others, and the steady gain, are extrapolations."
    if choice.feedback:
        yield "Past outputs help to predict the input, which may mean feedback."
        if not choice.orders.same_sample:
            yield "The model has no effect within the same sample; set nk = 0 if there is one."
    if choice.orders.same_sample:
        yield "The model has the input acting within the same sample."
        yield "If a controller computes u(t) from y(t), that is false: set nk = 1 or more."


def _about_dynamics(choice: Choice, fit: DynamicFit) -> Iterator[str]:
    model, record = fit.model, choice.record
    if not settles(fit):
        largest = np.abs(model.poles).max()
        if largest > 1 + 3 / fit.n_samples:
            yield f"The model is unstable (a pole of modulus {largest:.4g}): its output runs away."
        else:
            yield "A pole can't be told from the unit circle, so the output may never settle:"
            yield "it may integrate, drift, oscillate, or just be too slow for this record."
        yield "So no steady state is quoted."
        return
    if not model.n_inputs:
        yield f"The model is stable, around a mean of {rounded(model.mean, record.y.std())}."
    for i, name in enumerate(record.u_names):
        gain = model.frequency_response(0, source=i).real.item()
        response = model.step_response(settling_samples(fit), source=i)
        band = fit.frequency_band([0], 0.6827, source=i)[0]
        margin = "" if choice.exact else f" ± {band.high[0] - band.value[0]:.2g} (standard error)"
        away = np.abs(response - gain) > 0.05 * np.abs(response).max()
        samples = np.flatnonzero(away).max(initial=-1) + 1
        span = f"{'more than ' * bool(away[-1])}{samples:,} sample{'s' * int(samples != 1)}"
        if record.sample_time:
            span += f" ({samples * record.sample_time:.3g} in units of “{record.time_name}”)"
        yield f"A unit step in “{name}” moves the output by {gain:.3g}{margin} in the end,"
        yield f"and takes {span} to settle within 5%."


def _about_tests(tests: dict[str, ResidualTest]) -> Iterator[str]:
    faults = {
        "whiteness": "They are not white, so the model misses some dynamics or disturbance.",
        "input": "They follow past inputs, so the input's effect is not fully captured.",
        "linearity": "They bend with the output's level, a sign that the system isn't linear.",
        "symmetry": "They are not symmetric: large errors fall mostly on one side.",
    }
    yield from (faults[name] for name, test in tests.items() if not test.passed)
    narrow = [name for name, test in tests.items() if test.alpha < test.pvalue < 4 * test.alpha]
    yield from (f"The {k} test passes only narrowly (p = {tests[k].pvalue:.2g})." for k in narrow)
    if fits_well(tests) and {"whiteness", "input"} & set(narrow):
        yield "So the model may miss a little of the dynamics."
    elif fits_well(tests):
        yield "They look white: no test finds linear dynamics that the model missed."
    else:
        yield "Look in the plots for drift, outliers or a change mid-record, or set higher orders."
        if tests["whiteness"].n_samples > 10_000:
            yield "On a record this long even a tiny fault fails: judge by the held-out scores too."


def _about_held_out(choice: Choice, check: HeldOut | None) -> Iterator[str]:
    if check is None:
        yield "No check was possible: each half of the record would have to show the dynamics."
        return
    predicted, repeated, simulated = check.scores.values()
    yield "Fitted to the first half and run on the second (100% is perfect, 0% is a flat line),"
    yield f"one-step prediction scores {predicted:.0f}%;"
    yield f"just repeating the last value scores {repeated:.0f}%."
    if choice.orders.nb:
        result = f"scores {simulated:.0f}%" if simulated > -1000 else "runs away"
        yield f"Simulation from the input alone {result}."
        if simulated < 50:
            yield "So don't expect the input alone to tell you the output."
    if choice.seen == len(choice.record):
        yield "The choice of orders saw both halves, which flatters these scores a little."


def _about_intervals(
    guarantee: Guarantee, tests: dict[str, ResidualTest], same_sample: bool
) -> Iterator[str]:
    if guarantee.holds and guarantee.intervals:
        part = (
            "the second half, unseen by the choice of orders" if guarantee.start else "all samples"
        )
        level = np.floor(1000 * guarantee.intervals.level + 1e-6) / 10
        yield f"The guaranteed intervals, from {part}, hold all the parameters at once with"
        yield f"probability {level:g}% or more, provided that the orders are right and the noise is"
        yield "independent and symmetric. The tests found nothing against that, but can't prove it."
        if same_sample:
            yield "They also need u(t) not to be computed from y(t), which no test can confirm."
        return
    yield guarantee.obstacle
    if not tests:
        return
    if fits_well(tests) and tests["linearity"].passed:
        yield "The usual intervals are an approximation for long records and steady noise."
    else:
        yield "Read every interval and band in this report as a rough guide only."


def _headline(
    choice: Choice, fit: DynamicFit, tests: dict[str, ResidualTest], check: HeldOut | None,
    guarantee: Guarantee,
) -> tuple[str, str]:  # fmt: skip
    if choice.constant and not choice.orders.nb:
        return "poor", "the input never moves, so this record can't show its effect."
    if choice.idle:
        return "poor", "the input has no detectable effect on the output."
    if choice.exact and choice.orders.max_lag == 0:
        return "fair", "input and output are tied exactly, by a fixed gain or by a controller."
    if choice.exact:
        return "good", "the model fits exactly; the record has no noise to speak of."
    if not fits_well(tests):
        return "poor", "the model fails the residual tests. Use it as an approximation only."
    if len(fit.params) == 1:
        return "fair", "the output looks like noise around a constant, with no dynamics."
    if not getattr(fit, "converged", True):
        return "poor", "the fit did not converge. Use it as an approximation only."
    if guarantee.intervals and guarantee.intervals.empty:
        return "poor", "the finite-sample test rejects the model. Use it as an approximation only."
    if check and check.scores["prediction"] < min(-10, check.scores["last value"]):
        return "fair", "the model passes the residual tests, but predicts held-out data badly."
    if guarantee.holds:
        return "good", "the model passes every test, and comes with guaranteed intervals."
    if not tests["linearity"].passed:
        return "fair", "the model is a linear approximation to a system that may not be linear."
    if not tests["symmetry"].passed:
        return "fair", "the model fits, but its noise is lopsided: the intervals are approximate."
    return "fair", "the model passes the residual tests; its intervals are approximate."


def verdict(
    choice: Choice, fit: DynamicFit, tests: dict[str, ResidualTest], check: HeldOut | None,
    guarantee: Guarantee,
) -> Verdict:  # fmt: skip
    """Weigh the evidence. Intervals are called guaranteed only if nothing speaks against it."""
    record = choice.record
    topics = {
        "Model": _about_model(choice, fit),
        "Input": _about_input(choice, fit),
        "Dynamics": _about_dynamics(choice, fit),
        "Residuals": _about_tests(tests) if tests else iter(()),
        "Held-out data": _about_held_out(choice, check),
        "Intervals": _about_intervals(guarantee, tests, choice.orders.same_sample),
    }
    findings = [(topic, text) for topic, parts in topics.items() if (text := " ".join(parts))]
    names = record.u_names
    listed = [f"“{name}” ({input_name(i, len(names))})" for i, name in enumerate(names)]
    inputs = f", driven by {' and '.join(listed)}" if names else ""
    title = f"{record.source}: {len(record):,} samples of “{record.y_name}” (y){inputs}"
    return Verdict(title, *_headline(choice, fit, tests, check, guarantee), findings)
