"""The last stage of `voltage_rules`: what its model's answers mean, and what is reported beside them."""

from engine.grid.measurements import PLAUSIBLE
from engine.voltage.sampling import CLASS_NAMES, band_accuracy
from studies.jobs.pipeline import Step
from studies.kinds.base import solver_for
from studies.learning import Meaning, publish_model

_BASES = {
    "present": "The distance to voltage collapse in the present topology. It says nothing about a further outage.",
    "worst_contingency": "The distance to voltage collapse that would remain after the worst listed outage.",
}


def publish(step: Step) -> None:
    network = solver_for(step).network
    limits = zip(network.bus_names, network.buses.vm_min_pu.tolist(), network.buses.vm_max_pu.tolist(), strict=True)
    meaning = Meaning(
        basis=_BASES[step.job.study.parameters["margin_basis"]],
        class_names=CLASS_NAMES,
        plausible=PLAUSIBLE,
        limits={f"{bus}.vm_pu": (max(low, 0), min(high, 2)) for bus, low, high in limits if low < high},
        more_figures=lambda samples, predicted: {
            "band_accuracy": band_accuracy(samples.notes["margin_pct"], predicted)
        },
    )
    publish_model(step, meaning)
