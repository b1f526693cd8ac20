"""The faulty kernels worth simulating for a given formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpexplore.analysis import graph
from lpexplore.analysis.budget import Ball
from lpexplore.analysis.case import Case
from lpexplore.analysis.diagnosis.lost_terms import lost_terms
from lpexplore.analysis.diagnosis.steps import expression
from lpexplore.analysis.faults import orders, planting
from lpexplore.analysis.faults.survey import Range
from lpexplore.analysis.graph import Node
from lpexplore.formats import BFLOAT16, FLOAT8_E4M3FN, FLOAT16, FLOAT32, Format

_MOST_SINGLE_STEPS = 16
# (rounds inside calls, rounds scalars, cost). The last is rare, and can mimic a count off by one.
_EAGER_STYLES = ((False, False, 0.5), (True, True, 0.5), (True, False, 0.5), (False, True, 1.5))
_BLOCK_SIZES = [1 << power for power in range(1, 13)]


@dataclass(frozen=True)
class Hypothesis:
    cause: str
    description: str  # completes "the formula evaluated ..."
    build: Callable[[], Node]
    cost: float = 0.5  # the bits of evidence it needs; the more such guesses there are, the more
    step: Node | None = None
    mode: str = "nearest"
    # A simulation of many roundings drifts from a kernel whose exp or division differs by a bit.
    approximate: bool = False
    choices: int = 0  # yes-or-no details fitted to the result, each needing a bit more evidence
    remedy: str = ""  # when the cause's usual one does not apply


def hypotheses(case: Case, ranges: dict[Node, Range]) -> Iterator[Hypothesis]:
    """In order of prior likelihood among equal costs."""
    yield from _out_of_range(case, ranges)
    for rank, target in enumerate(_narrow_formats(case)):
        yield from _rounded_steps(case, target, 2 * rank)
        yield from _narrow_accumulators(case, target, 2 * rank)
    if case.result is not None:
        yield Hypothesis("truncation", "and rounded toward zero", lambda: case.root, mode="zero")
    yield from _dropped_terms(case)
    yield from _wrong_scalars(case.root)


def _narrow_formats(case: Case) -> list[Format]:
    storage = case.precision.storage
    if storage.bits == 16:
        return [storage]
    return [FLOAT16, BFLOAT16] if storage == FLOAT32 else [storage, FLOAT16, BFLOAT16]


def _out_of_range(case: Case, ranges: dict[Node, Range]) -> Iterator[Hypothesis]:
    root, storage = case.root, case.precision.storage
    inner = planting.intermediates(root) + [n for n in ranges if n.op == "product"]
    for target in dict.fromkeys((storage, FLOAT32, FLOAT16, FLOAT8_E4M3FN)):
        cost = 0.5 if target in (storage, FLOAT32) else 3
        too_large = [node for node in inner if ranges[node].overflows(target)]
        for nodes in _together_and_alone(too_large):
            what = f"`{expression(nodes[0])}`"
            for cause, description, change in (
                ("intermediate-overflow", "overflowing", planting.overflowing(target)),
                ("saturation", "clamped to", planting.clamped(-target.max, target.max)),
            ):
                description = f"with {what} {description} {target.name}'s largest, {target.max:g}"
                build = partial(planting.after, root, nodes, change)
                yield Hypothesis(cause, description, build, cost, nodes[0], approximate=True)

    shifts = planting.subtracted_maxima(root) if not np.isfinite(case.actual).all() else []
    for target in dict.fromkeys((FLOAT32, storage)) if shifts else ():
        yield Hypothesis(
            "intermediate-overflow",
            f"without subtracting the maximum, so that it overflows {target.name}",
            partial(planting.unshifted, root, shifts, target),
            approximate=True,
            remedy="Subtract the maximum before taking the exponential, as the formula does.",
        )

    for target in _narrow_formats(case):
        for nodes in _together_and_alone(planting.tiny_constants(root, target)):
            became = float(planting.rounded(target)(Ball(nodes[0].scalar)).value)
            description = f"with {nodes[0].scalar:g} rounded to {became:g} in {target.name}"
            build = partial(planting.after, root, nodes, planting.rounded(target))
            yield Hypothesis("constant-underflow", description, build)
            if became == 0 and not np.isfinite(case.actual[case.failed]).all():
                # An eps that guards a division matters once the rounded steps underflow too.
                build = partial(_eager_without, build, target)
                description += ", as each step is"
                yield Hypothesis("constant-underflow", description, build, 1, approximate=True)

    for target in dict.fromkeys((storage, case.result or storage, FLOAT32)):
        subnormal = [node for node, met in ranges.items() if met.underflows(target)]
        inputs = [node for node in subnormal if node.op == "input"]
        result = [root] if subnormal else []
        for what, nodes in (
            ("inputs", inputs),
            ("results", result),
            ("inputs and results", inputs and inputs + result),
            ("values at every step", subnormal + result),
        ):
            if nodes:
                description = f"with {target.name} subnormal {what} flushed to zero"
                build = partial(planting.after, root, nodes, planting.flushed(target))
                first = next((node for node in subnormal if node in nodes), None)
                # Inside a formula, plain underflow on rounding is the likelier reading.
                cost = 1 if what.endswith("step") else 0.5
                yield Hypothesis("flush-to-zero", description, build, cost, first)


def _eager_without(underflowed: Callable[[], Node], target: Format) -> Node:
    return planting.with_rounded_steps(underflowed(), target, inside_calls=True, scalars=False)


def _rounded_steps(case: Case, target: Format, extra: float) -> Iterator[Hypothesis]:
    root = case.root
    hypothesis = partial(Hypothesis, "stepwise-rounding", approximate=True)
    if wide := planting.wider_inputs(root, target):
        yield hypothesis(
            f"on inputs rounded to {target.name}",
            partial(planting.after, root, wide, planting.rounded(target)),
            0.5 + extra,
            remedy=f"Pass the inputs as the kernel received them, after rounding to {target.name}.",
        )
    if case.result is not None and case.result.bits > target.bits:
        yield hypothesis(
            f"and rounded to {target.name}",
            partial(planting.planted, root, planting.rounded(target)),
            remedy=f"If the result is meant to be {target.name}, pass it without widening it.",
        )
    if case.precision.rounds_steps and target == case.precision.storage:
        return
    for inside_calls, scalars, cost in _EAGER_STYLES:
        build = partial(
            planting.with_rounded_steps, root, target, inside_calls=inside_calls, scalars=scalars
        )
        yield hypothesis(f"with each step rounded to {target.name}", build, cost + extra)
    steps = planting.intermediates(root) + planting.constants(root)
    for step in steps[:_MOST_SINGLE_STEPS]:
        same = [
            node for node in steps if node.call and (node.call, node.op) == (step.call, step.op)
        ]
        build = partial(planting.after, root, same or [step], planting.rounded(target))
        description = f"with `{expression(step)}` rounded to {target.name}"
        yield hypothesis(description, build, 3 + extra, step)


def _narrow_accumulators(case: Case, target: Format, extra: float) -> Iterator[Hypothesis]:
    root, sums = case.root, planting.accumulations(case.root)
    if not sums or target == case.precision.accumulator:
        return
    longest = max(sums, key=graph.term_count)
    has_other_steps = len(planting.rounding_steps(root)) > len(sums)

    def eager(order: orders.Order) -> Node:
        stepwise = planting.with_rounded_steps(root, target, inside_calls=True, scalars=True)
        return planting.with_accumulator(stepwise, order, target)

    for order in orders.plausible_orders(graph.term_count(longest)):
        description = f"with a {target.name} accumulator, {order.description}"
        hypothesis = partial(Hypothesis, "narrow-accumulator", description, approximate=True)
        cost = 0.5 + order.rarity + extra
        yield hypothesis(partial(planting.with_accumulator, root, order, target), cost, longest)
        if has_other_steps:
            yield hypothesis(partial(eager, order), cost + 1, longest)
        if order.rarity <= 1 and not longest.synthetic:
            for (alone,) in _together_and_alone(sums)[1:]:
                build = partial(planting.with_accumulator, root, order, target, [alone])
                yield hypothesis(build, cost + 2, alone)


def _dropped_terms(case: Case) -> Iterator[Hypothesis]:
    root, loops = case.root, planting.loops(case.root)
    sums = [node for node in loops if node.op not in ("max", "min")]
    groups = [sums] * (len(sums) > 1) + [[node] for node in loops[:_MOST_SINGLE_STEPS]]
    for rank, nodes in enumerate(groups):
        length = planting.loop_length(nodes[0])
        tails = {length % size for size in _BLOCK_SIZES} | {length - size for size in _BLOCK_SIZES}
        tails |= {*_BLOCK_SIZES, *range(8), length // 2}
        spans = [(slice(-1, None), 1.0), (slice(0, 1), 1.5)]
        spans += [(slice(-tail, None), 4.0) for tail in sorted(tails) if 1 < tail < length]
        for size in sorted(n for n in _input_sizes(root) if 1 < n < length and length % n == 0):
            # Several axes are summed at once, and the first or the last of them is cut short.
            spans += [(slice(-(length // size), None), 4.0), (slice(size - 1, None, size), 4.0)]
        for span, cost in spans:
            build = partial(planting.without_terms, root, nodes, span)
            yield Hypothesis(
                "dropped-term", _without(span, length), build, cost + (rank > 0), nodes[0]
            )


def located_gaps(case: Case) -> Iterator[Hypothesis]:
    """Dropped terms at places that only the result itself can tell, which takes a search."""
    for node in planting.loops(case.root)[-2:]:
        length = planting.loop_length(node)
        for span in lost_terms(case, node):
            build = partial(planting.without_terms, case.root, [node], span)
            cost = 3 + float(np.log2(length))
            yield Hypothesis("dropped-term", _without(span, length), build, cost, node)


def _without(span: slice, length: int) -> str:
    start, stop, step = span.indices(length)
    if step > 1:
        return f"without the last of every {step:,} terms"
    if length == 1:
        return "without the only term of its sum"
    many = f" {stop - start:,}" if stop - start > 1 else ""
    if stop == length or start == 0:
        return f"without the {'last' if stop == length else 'first'}{many} of its {length:,} terms"
    return f"without term {start:,} of its {length:,}"


def _wrong_scalars(root: Node) -> Iterator[Hypothesis]:
    for value, uses in planting.counts(root).items():
        count = round(max(value, 1 / value))
        padded = {count + -count % size for size in _BLOCK_SIZES}
        others = dict.fromkeys(sorted(padded | _input_sizes(root)), 4.0) | {
            count - 1: 1.0,
            count + 1: 1.5,
        }
        for nodes in _together_and_alone(uses):
            for other, cost in others.items():
                if other not in (0, count):
                    build = partial(planting.with_count, root, nodes, value, other)
                    description = f"with a count of {other:,} instead of {count:,}"
                    yield Hypothesis("wrong-scale", description, build, cost, nodes[-1])
    for value, uses in planting.factors(root).items():
        for nodes in _together_and_alone(uses):
            for factor in (1.0, value**2, abs(value) ** 0.5):  # as in 1/d for 1/√d
                build = partial(planting.with_scalar, root, nodes, value, factor)
                description = f"with a factor of {factor:g} instead of {value:g}"
                yield Hypothesis("wrong-scale", description, build, 3, nodes[0])
    for value, uses in planting.offsets(root).items():
        for nodes in _together_and_alone(uses):
            build = partial(planting.without_offset, root, nodes, value)
            description = f"without the constant {value:g}"
            yield Hypothesis("missing-constant", description, build, 1, nodes[0])


def _input_sizes(root: Node) -> set[int]:
    return {size for node in graph.walk(root) if node.op == "input" for size in node.source_shape}


def _together_and_alone(nodes: list[Node]) -> list[list[Node]]:
    if len(nodes) < 2:
        return [nodes] if nodes else []
    return [nodes, *([node] for node in nodes[:_MOST_SINGLE_STEPS])]
