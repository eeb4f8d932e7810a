"""The last stage of `voltage_rules`: what its model's answers mean, and what is reported beside them."""

from engine.grid.limits import Limits
from engine.grid.measurements import PLAUSIBLE
from engine.learn.samples import Samples
from engine.learn.validation import HeldOut
from engine.voltage.sampling import CLASS_NAMES, band_accuracy
from studies.jobs.pipeline import Step
from studies.kinds.base import solver_for
from studies.kinds.outages import outages_of
from studies.kinds.stress import describe
from studies.learning import Meaning, publish_model, samples_of

_BASES = {
    "present": "The distance to voltage collapse in the present topology. It says nothing about a further outage.",
    "worst_contingency": "For the intact grid only: the distance to collapse left after the worst listed outage.",
}


def band_figures(samples: Samples, held_out: HeldOut) -> dict[str, float]:
    return {"band_accuracy": band_accuracy(samples.notes["margin_pct"], held_out.predicted)}


def publish(step: Step) -> None:
    parameters = step.job.study.parameters
    meaning = Meaning(
        basis=f"{_BASES[parameters['margin_basis']]} {describe(parameters)}",
        class_names=CLASS_NAMES,
        plausible=PLAUSIBLE,
        limits=_limits(step, samples_of(step)).to_json(),
    )
    publish_model(step, meaning, band_figures)


def _limits(step: Step, samples: Samples) -> Limits:
    solver, sampled = solver_for(step), set(samples.notes["contingency"].tolist())
    scenarios = ((outage, solver.scenario(outage)) for outage in outages_of(step) if outage.name in sampled)
    return Limits.of(solver.network, ((outage, left.closed, left.running) for outage, left in scenarios))
