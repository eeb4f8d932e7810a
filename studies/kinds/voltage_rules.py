"""The `voltage_rules` study: P-V curves, participation factors, Relief-F and C4.5 (Meng et al.)."""

import json
from math import ceil, isnan
from typing import Any, ClassVar

import numpy as np
from rest_framework import serializers

from engine.errors import InputError
from engine.grid.network import name_some
from engine.learn.attributes import Attribute, compute, measurements_of
from engine.learn.learners import Recipe
from engine.learn.ranking import leading
from engine.learn.samples import Samples
from engine.voltage.attributes import Participation, candidates
from engine.voltage.margins import Margin, alike, trace_outage, with_limits
from engine.voltage.meters import Meters
from engine.voltage.sampling import CLASS_NAMES, CLASSES, Sampling, classify, may_be_worst, sample_curve
from studies.jobs.pipeline import Stage, Step, chunk_count, chunk_items
from studies.kinds import pv_margins
from studies.kinds.base import BASIC, Kind, solver_for
from studies.kinds.outages import outages_of
from studies.kinds.voltage_meaning import band_figures, publish
from studies.learning import LEARN, plan_learning

# Unless the user sets the number of load patterns, there are about this many curves, this share of them intact.
_USUAL_CURVES, _INTACT_SHARE = 2000, 0.1
# On the worst-contingency basis each pattern costs a curve per outage, so there are fewer patterns where that adds up.
_USUAL_BUS_CURVES, _FEWEST_PATTERNS = 1e7, 100
_MOST_VALUES = 100_000_000


def _optional_count(label: str, help_text: str, most: int = 1000) -> serializers.IntegerField:
    return serializers.IntegerField(
        default=None, allow_null=True, min_value=1, max_value=most, label=label, help_text=help_text
    )


class VoltageRulesParameters(pv_margins.CurveParameters):
    preset = serializers.ChoiceField(
        [("operations", "Operations: short rules for noisy meters"), ("published", "Published: as in the paper")],
        default="operations",
        style=BASIC | {"first": True},
        help_text="Sets the other defaults. The published preset has no noise, one load pattern and no light loads.",
    )
    margin_basis = serializers.ChoiceField(
        [("present", "The present topology"), ("worst_contingency", "After the worst listed outage")],
        default="present",
        style=BASIC,
        label="Margin measured in",
        help_text="Choose the worst outage for an N-1 guide to the intact grid.",
    )
    max_rules = serializers.IntegerField(
        default=60, allow_null=True, min_value=1, max_value=2000, label="Most rules", help_text="Empty for no cap."
    )
    noise = serializers.BooleanField(
        default=True, label="Measurement noise", help_text="Train and test with errors of 0.002 pu, 0.1° and 1 Mvar."
    )
    load_scatter_pct = serializers.FloatField(
        default=10.0, min_value=0, max_value=50, label="Load scatter (± %)", help_text="Each load varies by up to this."
    )
    load_patterns = _optional_count(
        "Load patterns", "Curves for each outage. Empty for about 2,000 curves in all.", 5000
    )
    points_per_band = serializers.IntegerField(
        default=6, min_value=2, max_value=200, label="Points per class", help_text="States of each class on each curve."
    )
    key_buses = _optional_count("Key buses", "The cut in the participation ranking. Empty to choose it automatically.")
    key_branches = _optional_count("Key branches", "As for buses.")
    key_generators = _optional_count("Key generators", "As for buses.")
    attributes_kept = _optional_count(
        "Attributes kept", "The cut in Relief-F's ranking. Empty to choose it automatically."
    )
    seed = serializers.IntegerField(
        default=0, min_value=0, max_value=2**32 - 1, help_text="The same seed gives the same rules."
    )

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "published": {
            "assumptions": "textbook",
            "noise": False,
            "max_rules": None,
            "load_scatter_pct": 0,
            "points_per_band": 15,
        }
    }


def plan(step: Step) -> None:
    parameters = step.job.study.parameters
    pv_margins.plan_outages(step, effort=4)
    if parameters["margin_basis"] == "present":  # Refuse now what is sure to be refused after all the curves.
        _check_size(
            step.facts["curves"] * (parameters["load_patterns"] or 1),
            parameters,
            min(solver_for(step).network.bus_count, 200),
        )


def _check_size(curves: int, parameters: dict[str, Any], attributes: int) -> None:
    samples = curves * len(CLASSES) * parameters["points_per_band"]
    if samples * attributes > _MOST_VALUES:
        raise InputError(
            f"{samples:,} samples of about {attributes} attributes are over the limit of {_MOST_VALUES:,} values. "
            "Use fewer outages, load patterns or points."
        )


def trace_modes(step: Step) -> None:
    solver = solver_for(step)
    rows, participation = [], Participation.none(solver.network)
    for outage in pv_margins.outages_in_chunk(step):
        margin, curve = trace_outage(solver, outage)
        rows.append(with_limits(solver, margin, curve))
        if curve is not None:
            participation.add(solver.system, curve)
    step.output(margins=pv_margins.pack_margins(rows), **participation.pack())


def choose_attributes(step: Step) -> None:
    parameters, solver = step.job.study.parameters, solver_for(step)
    network, rows = solver.network, pv_margins.unpack_margins(step.inputs(_TRACE))
    pv_margins.report_margins(step, rows)
    pooled, keys = Participation.none(network), []
    for output in step.inputs(_TRACE):
        pooled.merge(output)
    for group, names, most in (
        ("buses", network.bus_names, 80),
        ("branches", network.branch_names, 50),
        ("generators", network.generator_names, 30),
    ):
        scores = getattr(pooled, group) / pooled.curves
        keys.append(leading(scores, parameters[f"key_{group}"], share=0.99, fewest=20, most=most))
        ranked = leading(scores, len(scores))
        table = {"element": np.array(names)[ranked], "participation": scores[ranked], "kept": np.isin(ranked, keys[-1])}
        step.add_table(f"participation_{group}", table)
    attributes = candidates(
        solver.system, *keys, always_live=pooled.cut_off == 0, derived=parameters["preset"] != "published"
    )

    curves, worst_of = _plan_curves(parameters, rows, network.bus_count)
    _check_size(len(curves), parameters, len(attributes))
    step.output(
        alike=alike(rows),
        attributes=json.dumps([attribute.to_json() for attribute in attributes]),
        curves=curves,
        worst_of=worst_of,
    )
    effort = 2 + len(worst_of) + parameters["points_per_band"] / 4
    step.facts |= {"sampled_curves": len(curves), "sampled_per_chunk": pv_margins.curves_per_chunk(solver, effort)}
    step.messages.append("Key elements: {} buses, {} branches and {} generators.".format(*map(len, keys)))


def _plan_curves(parameters: dict[str, Any], rows: list[Margin], bus_count: int) -> tuple[list[int], list[int]]:
    """The outage of each curve to sample, and the outages that its margin must allow for; both by position."""
    scatter, patterns = parameters["load_scatter_pct"] / 100, parameters["load_patterns"]
    if parameters["margin_basis"] == "worst_contingency":
        if failed := [
            row.contingency for row in rows if isnan(row.margin_pct) and row.end not in ("no-load", "unbounded")
        ]:
            raise InputError(
                f"The margin after {name_some(failed)} was not found, so the worst outage is unknown. "
                "List the outages without them."
            )
        worst_of = [outage for outage in may_be_worst(rows, scatter) if outage]
        usual = int(np.clip(_USUAL_BUS_CURVES / (bus_count * (len(worst_of) + 1)), _FEWEST_PATTERNS, _USUAL_CURVES))
        return [0] * ((patterns or usual) if scatter else 1), worst_of
    usable = [position for position, row in enumerate(rows) if not isnan(row.margin_pct)]
    if not scatter:  # Further patterns would repeat these curves, and so leak into the held-out folds.
        return usable, []
    if patterns:
        return usable * patterns, []
    return usable * ceil(_USUAL_CURVES * (1 - _INTACT_SHARE) / len(usable)) + [0] * int(
        _USUAL_CURVES * _INTACT_SHARE
    ), []


def _read_plan(step: Step) -> tuple[list[Attribute], list[int], list[int]]:
    (output,) = step.inputs(_CHOOSE)
    attributes = [Attribute.from_json(data) for data in json.loads(output["attributes"].item())]
    return attributes, output["curves"].tolist(), output["worst_of"].tolist()


def sample_states(step: Step) -> None:
    parameters, solver, outages = step.job.study.parameters, solver_for(step), outages_of(step)
    attributes, curves, worst_of = _read_plan(step)
    meters = Meters(solver.network, measurements_of(attributes))
    sampling = Sampling(
        points_per_band=parameters["points_per_band"],
        whole_range=parameters["preset"] != "published",
        load_scatter=parameters["load_scatter_pct"] / 100,
        noise=parameters["noise"],
        worst_of=[outages[position] for position in worst_of],
    )
    found = []
    for curve in chunk_items(step, len(curves), step.job.facts["sampled_per_chunk"]):
        rng = np.random.default_rng([parameters["seed"], curve])
        if states := sample_curve(solver, meters, outages[curves[curve]], sampling, rng):
            found.append((*states, np.full(len(states[1]), curve)))
    if found:
        readings, margin_pct, load_mw, numbers = map(np.concatenate, zip(*found, strict=True))
        step.output(values=compute(attributes, readings), margin_pct=margin_pct, load_mw=load_mw, curve=numbers)


def gather_samples(step: Step) -> None:
    parameters, outputs = step.job.study.parameters, list(step.inputs(_SAMPLE))
    if not outputs:
        raise InputError("None of the varied load patterns has a P-V curve. Use less load scatter.")
    attributes, curves, _ = _read_plan(step)
    notes = {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}
    values = notes.pop("values")
    notes["contingency"] = np.array([outage.name for outage in outages_of(step)])[curves][notes["curve"]]
    # Twin outages are held out together. Under one load pattern their curves are the same as well.
    notes["outage_group"] = next(step.inputs(_CHOOSE))["alike"][curves][notes["curve"]]
    groups = {
        "unseen_states": "curve" if parameters["load_scatter_pct"] else "outage_group",
        "unseen_contingencies": "outage_group",
    }
    samples = Samples(tuple(attributes), values, CLASSES, classify(notes["margin_pct"]), notes, groups)
    if absent := [CLASS_NAMES[label].lower() for code, label in enumerate(CLASSES) if code not in samples.labels]:
        raise InputError(
            f"No {absent[0]} state lies on these curves. Margins are shares of the whole load, so stress more of it."
        )
    if lost := len(curves) - len(np.unique(notes["curve"])):
        step.messages.append(
            f"{lost:,} of {len(curves):,} curves had no nose under their load pattern, and gave no samples."
        )
    plan_learning(
        step, samples, Recipe(parameters["attributes_kept"], parameters["max_rules"], CLASSES[0], parameters["seed"])
    )


_TRACE = Stage(trace_modes, "Tracing P-V curves and their collapse modes", 8, pv_margins.outage_chunks)
_CHOOSE = Stage(choose_attributes, "Choosing the key buses, branches and generators")
_SAMPLE = Stage(
    sample_states,
    "Sampling states along the curves",
    27,
    lambda facts: chunk_count(facts["sampled_curves"], facts["sampled_per_chunk"]),
)

KIND = Kind(
    "voltage_rules",
    "Voltage rules",
    "A decision tree and rules that say when the grid is in the normal, alert or emergency state.",
    VoltageRulesParameters,
    (
        Stage(plan, "Solving the intact grid"),
        _TRACE,
        _CHOOSE,
        _SAMPLE,
        Stage(gather_samples, "Assembling the samples", 2),
        LEARN,
        Stage(publish, "Writing the rules"),
    ),
    order=0,
    more_figures=band_figures,
)
