"""Where a monitor's tag map and its feed fall short of a model."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from engine.errors import name_some
from engine.measurements.quantities import split
from engine.tables.spelling import AnyCase
from studies.assessment.services import AlarmLevel, known_measurements, nominal_measurements, open_model
from studies.models import TrainedModel
from studies.monitors.models import SUPERSEDED, Monitor
from studies.monitors.tags import Tag, TagMap, respelt

_SPELLINGS_OFFERED = 5
_QUANTITIES = {
    "bus": ("vm_pu", "va_deg", "load_mw", "load_mvar", "shunt_mvar"),
    "branch": ("p_mw", "q_mvar", "status"),
    "gen": ("p_mw", "q_mvar", "vm_set_pu", "status"),
}


class Unknown(NamedTuple):
    place: int
    """In the tag map, from 0."""
    tag: str
    measurement: str
    nearest: str | None


def tag_map_for(monitor: Monitor, model: TrainedModel) -> TagMap:
    known = known_measurements(model)
    return TagMap(respelt(monitor.tags, known), monitor.good_flags, nominal_measurements(model), known)


def unknown_measurements(tags: Sequence[Tag], model: TrainedModel) -> list[Unknown]:
    """Those that are neither the model's nor its grid's. Another version may need any of the grid's."""
    real = _real_measurements(model)
    tags = respelt(tags, list(real))
    free = list(real.keys() - {tag["measurement"] for tag in tags})
    unknown: list[Unknown] = []
    for place, tag in enumerate(tags):
        if (name := tag["measurement"]) not in real:
            nearest = _nearest(name, free, model) if len(unknown) < _SPELLINGS_OFFERED else None
            unknown.append(Unknown(place, tag["tag"], name, nearest))
    return unknown


def _real_measurements(model: TrainedModel) -> dict[str, None]:
    """A model's limits name the elements of its grid, so this holds for a team that lacks the network too."""
    known = known_measurements(model)
    elements = dict.fromkeys(split(name)[0] for name in known)
    of_grid = (f"{element}.{each}" for element in elements for each in _QUANTITIES.get(element.partition(".")[0], ()))
    return dict.fromkeys([*known, *of_grid])


def _nearest(name: str, free: list[str], model: TrainedModel) -> str | None:
    """Comparing with every name of a large grid takes seconds, so those that share a part with it stand for them."""
    element, quantity = split(name.casefold())
    needed = set(open_model(model.key).measurements)
    of_element = [each for each in free if each.casefold().startswith(f"{element}.")]
    similar = of_element or [each for each in free if each.endswith(f".{quantity}") or each in needed]
    return next(iter(get_close_matches(name.casefold(), similar, n=1, cutoff=0.7)), None)


def untagged(monitor: Monitor) -> list[str]:
    """What the version in force needs, and the tag map does not give."""
    if monitor.version is None:
        return []
    model = monitor.version.model
    mapped = {tag["measurement"] for tag in respelt(monitor.tags, known_measurements(model))}
    return [name for name in open_model(model.key).measurements if name not in mapped]


def tag_warnings(monitor: Monitor) -> Iterator[str]:
    """Such tags are not refused, since a tag map may serve other models, and a feed may tell Va from VA."""
    if monitor.tags and monitor.version and (unknown := unknown_measurements(monitor.tags, monitor.version.model)):
        names = (
            f"{each.measurement}{f' (is it {each.nearest}?)' if each.nearest else ''} for the tag {each.tag}"
            for each in unknown
        )
        model = monitor.version.model
        yield f"The tag map names what {model} does not know: {name_some(names, 20)}. Check the spelling."
    if alike := AnyCase(tag["tag"] for tag in monitor.tags).alike:
        yield f"These tags differ only in letter case, so a feed or a file must spell them exactly: {alike}."


def lacking(monitor: Monitor, model: TrainedModel) -> list[str]:
    """What the model needs and the monitor's feed does not send.

    Until a snapshot shows its names, the feed is taken to send the tags and what the version in force needs.
    """
    tag_map = tag_map_for(monitor, model)
    sent = monitor.sent_names
    if sent is None:
        sent = [*tag_map.targets, *(open_model(monitor.version.model.key).measurements if monitor.version else ())]
    given = set(map(tag_map.target, tag_map.respell(dict.fromkeys(sent))))
    return [name for name in open_model(model.key).measurements if name not in given]


def silenced_by(monitor: Monitor) -> list[str]:
    """What the feed lacks, while the version in force has given no answer."""
    if monitor.version is None or monitor.state not in (AlarmLevel.DECLINED, SUPERSEDED) or monitor.sent_names is None:
        return []
    return lacking(monitor, monitor.version.model)


def silence_warning(monitor: Monitor) -> str | None:
    if not (names := silenced_by(monitor)) or monitor.version is None:
        return None
    count = f"{len(names):,} measurement{'s' * (len(names) > 1)}"
    return (
        f"The feed lacks {count} that {monitor.version.model} needs: {name_some(names, 20)}. "
        "Add what is missing to the feed or its tag map, or put a version that does without it in production."
    )
