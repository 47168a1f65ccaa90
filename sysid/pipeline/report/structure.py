"""Choosing the orders, the delay, and between ARX and ARMAX."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sysid.data import Record
from sysid.data.arrays import Array, as_count
from sysid.pem import DynamicFit, NotIdentifiableError, OrderScan, arx, select_order
from sysid.pem.regressors import per_input
from sysid.pipeline.report.checks import dynamics_tests, fits_well, noise_floor
from sysid.pipeline.report.orders import Orders

MIN_SAMPLES, MIN_HALF = 20, 40
MAX_INPUTS, MAX_ORDER, MAX_DELAY = 8, 10, 20
SCREENING = 5000  # samples on which ARMAX orders are shortlisted


@dataclass(frozen=True, eq=False)
class Choice:
    """The `orders`, chosen on the first `seen` samples, and the `rivals` that they beat.

    `fit` is to the whole `record`, and `exact` if it leaves no noise. The record has only the
    inputs in the model: not the `constant` ones, nor those with no detectable effect (`idle`).
    """

    orders: Orders
    fit: DynamicFit
    record: Record
    seen: int
    scan: OrderScan | None
    rivals: list[dict[str, Any]]
    feedback: bool
    exact: bool
    constant: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()


def has_feedback(record: Record) -> bool:
    """Whether past outputs help to predict an input, as they do under feedback."""
    for signal in record.inputs:
        with suppress(NotIdentifiableError):  # the input's own past predicts it exactly
            own_past = arx(signal, na=min(2 * MAX_ORDER, len(record) // 10))
            if not own_past.input_test(record.y - record.y.mean(), 3, 0.001).passed:
                return True
    return False


def _innovations(signal: Array) -> Array:
    try:
        return np.append(np.zeros(MAX_ORDER), arx(signal, na=MAX_ORDER).residuals)
    except NotIdentifiableError:
        return np.zeros(len(signal))


def _long_delays(record: Record, usual: int) -> list[int]:
    """Delays around a clear peak in the cross-correlation that lies beyond the `usual` ones."""
    from scipy.signal import correlate

    n = len(record)
    delays: list[int] = []
    surprises = _innovations(record.y)
    for moves in map(_innovations, record.inputs):
        sizes = np.abs(correlate(surprises, moves, method="fft")[n - 1 :][: n // 3 + 1])
        chance = 4.5 * np.sqrt((surprises @ surprises) * (moves @ moves) / n)
        peak = int(sizes.argmax())
        if sizes[peak] > max(chance, 1.2 * sizes[: usual + 1].max()):
            delays += range(max(peak - MAX_ORDER, usual + 1), peak + 2)
    return delays


def _scan(record: Record, given: dict[str, Any], feedback: bool) -> OrderScan:
    """Score every ARX model that the record's length and its input leave room for."""
    n, inputs = len(record), record.inputs
    if not len(inputs):
        most = min(2 * MAX_ORDER, n // 8)
        return select_order(record.y, na=given.get("na", range(most + 1)))
    # All candidates lose the rows that the longest lag needs, and a lone step must survive that.
    reach = min(np.flatnonzero(np.diff(signal)).max(initial=0) for signal in inputs)
    most = max(min(MAX_ORDER, n // (6 + 6 * len(inputs)), reach // 2), min(2, reach + 1))
    longest = max(min(MAX_DELAY, n // 10, reach - most), 1)
    # Under feedback u(t) may follow from y(t), and a delay of 0 would fit the controller.
    delays = [*range(feedback, longest + 1), *_long_delays(record, longest)]
    ranges = {"na": range(most + 1), "nb": range(most + 1), "nk": delays}
    return select_order(record.y, record.u, **{k: given.get(k, v) for k, v in ranges.items()})


def _best(scan: OrderScan, criterion: str, floor: float, nk: Any = None) -> Orders:
    """The criterion's choice, at delay `nk` if given; but any exact model comes first."""
    exact = np.flatnonzero(scan["cost"] <= floor)
    # Among many delays one fits by chance, so a model with an input pays for naming its delay.
    toll = 2 * np.log(len(np.unique(scan["nk"]))) / scan.n_samples * (scan["nb"] > 0)
    other_delay = (scan["nk"] != nk) & (nk is not None)
    row = np.lexsort([scan["n_params"], scan[criterion] + toll, other_delay])[0]
    if len(exact):
        row = exact[np.lexsort([scan["cost"][exact], scan["n_params"][exact]])[0]]
    return Orders(*(int(scan[name][row]) for name in ("na", "nb", "nk")))


def _ranked(record: Record, candidates: list[Orders]) -> list[tuple[float, Orders, DynamicFit]]:
    """The candidates that can be fitted, by their MDL on the rows that they share."""
    fits = {}
    for orders in candidates:
        with suppress(NotIdentifiableError):
            fits[orders] = orders.fit(record)
    rows = min((fit.n_samples for fit in fits.values()), default=0)

    def mdl(fit: DynamicFit) -> float:
        cost = np.mean(fit.residuals[-rows:] ** 2) + 1e-300
        return float(np.log(cost) + np.log(rows) * len(fit.params) / rows)

    return sorted(((mdl(fit), orders, fit) for orders, fit in fits.items()), key=lambda x: x[0])


def _armax_shortlist(record: Record, base: Orders, given: dict[str, Any]) -> list[Orders]:
    """The most promising ARMAX models no longer than `base`, judged on the liveliest stretch."""
    candidates = [replace(base, nc=given.get("nc", nc)) for nc in (1, 2)]
    for na in range(min(base.na, 4) + 1):
        for nb in range(1, min(np.max(base.nb), na + 1) + 1) if base.nb else [0]:
            for nc in {1, 2, na} - {0}:
                candidates.append(replace(Orders(na, nb, base.nk, nc), **given))
    candidates = list(dict.fromkeys(replace(x, nb=x.nb if base.nb else 0) for x in candidates))
    size = SCREENING + base.max_lag
    start = max(
        range(0, max(len(record) - size, 0) + 1, size), key=lambda k: record.y[k : k + size].var()
    )
    ranked = _ranked(record[start : start + size], candidates)
    sound = [orders for _, orders, fit in ranked if getattr(fit, "converged", True)]
    return sound[: 3 if len(record) < 10**5 else 1] or candidates[: "nc" in given]


def _choose(record: Record, seen: int, given: dict[str, Any], alpha: float) -> Choice:
    """The shortest description of the first `seen` samples that passes the residual tests."""
    part, scan = record[:seen], None
    floor, feedback = noise_floor(part.y), has_feedback(part)
    if given.keys() >= {"na", "nb", "nk"}:
        base = longer = Orders(given["na"], given["nb"], given["nk"])
    else:
        scan = _scan(part, given, feedback)
        base = _best(scan, "mdl", floor)
        longer = _best(scan, "aic", floor, base.nk if base.nb else None)
    fit, candidates = base.fit(part), [base]
    exact = fit.cost <= floor
    white = exact or fits_well(dynamics_tests(fit, alpha))
    if not white:
        candidates.append(longer)
    if given.get("nc"):
        candidates = _armax_shortlist(part, base, given)
    # Coloured noise shows as residuals that aren't white, or as an ARX model that grows long.
    elif "nc" not in given and not exact and (not white or (base.na > 2 and "na" not in given)):
        shortlist = _armax_shortlist(part, base, given)
        size = base.na + np.sum(base.nb)
        candidates += [x for x in shortlist if not white or x.na + np.sum(x.nb) + x.nc < size]
    ranked = _ranked(part, list(dict.fromkeys(candidates)))
    if not ranked:
        candidates[0].fit(part)  # raises, with the reason
    passes = [exact or fits_well(dynamics_tests(fit, alpha)) for *_, fit in ranked]
    rivals = [
        {"model": orders, "MDL": mdl, "passes": passed}
        for (mdl, orders, _), passed in zip(ranked, passes, strict=True)
    ]
    _, best, fit = ranked[np.argmax(passes)]
    fit = fit if seen == len(record) else best.fit(record)
    exact = fit.cost <= noise_floor(record.y)
    return Choice(best, fit, record, seen if scan else 0, scan, rivals, feedback, exact)


def _worth_another_try(choice: Choice, alpha: float) -> bool:
    """Whether the whole record might give a better choice than its first half did."""
    if choice.record.u_names and not choice.orders.nb:
        return True
    hopeless = choice.seen >= SCREENING and not any(rival["passes"] for rival in choice.rivals)
    return not (hopeless or choice.exact or fits_well(dynamics_tests(choice.fit, alpha)))


def _given(record: Record, orders: dict[str, Any]) -> dict[str, Any]:
    """The orders that the user set, checked."""
    given = {name: value for name, value in orders.items() if value is not None}
    for name, value in given.items():
        if name in ("nb", "nk") and isinstance(value, list | tuple):
            if not given.keys() >= {"na", "nb", "nk"}:
                raise ValueError(f"with one {name} per input, give all of na, nb and nk")
            given[name] = tuple(per_input(value, name, len(record.inputs)))
        else:
            given[name] = as_count(value, name, 0, len(record))
    return given if record.u_names else given | {"nb": 0, "nk": 1}


def choose_model(
    record: Record, *, na: Any = None, nb: Any = None, nk: Any = None, nc: Any = None,
    alpha: float = 0.05,
) -> Choice:  # fmt: skip
    """Choose the orders that aren't given: on the first half if that will do, else on the whole."""
    n = len(record)
    as_count(len(record.u_names), "the number of inputs", 0, MAX_INPUTS)
    if n < MIN_SAMPLES:
        raise ValueError(f"{n} samples are too few to test a model; record {MIN_SAMPLES} or more")
    if not np.ptp(record.y):
        raise ValueError(f"the output {record.y_name!r} is constant, so there is nothing to model")
    if nb and not record.u_names:
        raise ValueError(f"nb={nb} needs an input; name its column, or leave nb out")
    moves = np.ptp(record.inputs, axis=1) > 0
    constant = tuple(name for name, moved in zip(record.u_names, moves, strict=True) if not moved)
    record = record.with_inputs(moves)
    given = _given(record, {"na": na, "nb": nb, "nk": nk, "nc": nc})
    if len(record.u_names) > 1:
        Orders(0, 1, 0).fit(record)  # refuses inputs that move together
    choice, half = None, record[: n // 2]
    lively = np.ptp(half.y) and np.ptp(half.inputs, axis=1).all()
    if lively and len(half) >= MIN_HALF and not given.keys() >= {"na", "nb", "nk"}:
        with suppress(NotIdentifiableError):
            choice = _choose(record, len(half), given, alpha)
    if choice is None:
        choice = _choose(record, n, given, alpha)
    elif _worth_another_try(choice, alpha):
        whole = _choose(record, n, given, alpha)
        finds_input = whole.orders.nb and not choice.orders.nb
        if whole.orders != choice.orders and (
            finds_input or any(x["passes"] for x in whole.rivals)
        ):
            choice = whole
    if choice.orders.nb:
        return replace(choice, constant=constant)
    return replace(choice, record=record.with_inputs([]), constant=constant, idle=record.u_names)
