"""How large a study of voltage rules is, before any of its steps has run."""

from functools import cached_property

from engine.powerflow.variation import Variation
from engine.voltage.large_grids import MAX_VALUES, ScaledWorkflow
from engine.voltage.rules.planning import most_attributes, plan_curves, varies
from engine.voltage.rules.settings import VoltageRulesSettings
from engine.workflow.steps import Outcome


class SizedRules(ScaledWorkflow[Outcome]):
    settings: VoltageRulesSettings

    @cached_property
    def variation(self) -> Variation:
        return self.settings.sampled_variation(self.network, len(self.outages))

    @property
    def usual_curves(self) -> int:
        return self.settings.usual_curves(self.network.bus_count, len(self.outages) - 1)

    @property
    def curve_count(self) -> int:
        """Before any steering, if every outage that is kept has a curve."""
        return len(plan_curves(self.settings, self.variation, [*range(1 + self.kept_count)], self.usual_curves))

    @property
    def chosen(self) -> dict[str, float]:
        settings = self.settings
        left_empty = not (settings.curves or settings.load_patterns) and varies(self.variation)
        fewer = left_empty and self.usual_curves < settings.wanted_curves
        return super().chosen | ({"curves": self.usual_curves} if fewer else {})

    @property
    def refusal(self) -> str:
        return self.refusal_of(self.curve_count, most_attributes(self.network, self.settings))

    def refusal_of(self, curves: int, attributes: int) -> str:
        settings = self.settings
        samples = curves * settings.samples_per_curve * (1 + settings.steering)
        if samples * attributes <= MAX_VALUES:
            return ""
        patterns = "`load_patterns`" if settings.load_patterns else "`curves`"
        return (
            f"{samples:,} samples of about {attributes} attributes are over the limit of {MAX_VALUES:,} values. "
            f"Lower {patterns}, `max_outages`, `points_per_band` or `key_buses`."
        )
