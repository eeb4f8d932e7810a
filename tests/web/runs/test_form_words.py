"""Pages use the form's words, and the API names its parameters."""

import re

import pytest

from frontend.form_words import in_form_words
from studies.kinds import KINDS
from tests.web.dynamics import dyr_file, upload_kundur
from tests.web.runs.test_form import opened


@pytest.mark.parametrize(
    ("message", "kind", "words"),
    [
        ("Raise `faults_per_state`.", "transient_rules", "Raise “Faults in each state”."),
        ("Give `sink`.", "transfer_limits", "Give “Flow into”."),
        ("Give `sink`.", "pv_margins", "Give “Load grows in”."),
        ("Set `dynamic_data`.", "audit", "Set “Dynamic data”."),
        ("Choose `q_limits=true`.", "power_flow", "Choose “Yes” under “Reactive limits”."),
        ("Choose `ESST2A=SEXS` or `ESST2A=omit`.", "", "Choose “A typical simple exciter” or “No exciter”."),
        ("It needs a time (`time_s`).", "simulation", "It needs a time."),
        ("“My `seed` (`a`)” has no `such`.", "train", "“My `seed` (`a`)” has no `such`."),
    ],
)
def test_a_message_gets_the_forms_labels_and_choices(message, kind, words):
    assert in_form_words(message, kind) == words


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.takes != "any"])
def test_every_parameter_is_explained_in_sentences_with_its_unit(kind):
    units = {"pct": "%", "mw": "MW", "mvar": "Mvar", "pu": "pu", "s": "(s)", "hz": "Hz", "deg": "°", "ohm": "Ω"}
    for name, field in KINDS[kind].parameters().fields.items():
        assert re.fullmatch(r"[A-Z].{20,}\.", field.help_text or ""), name
        assert not re.search(r"(^|\. )(Such as|Empty|Of) ", field.help_text), name
        assert units.get(name.rpartition("_")[2], "") in field.label, name


def test_one_refusal_names_the_parameter_to_a_program_and_the_label_to_a_planner(ada):
    network = upload_kundur(ada, dyr_file())
    assert "`dip_pct` (90) must not be above `recovery_pct`" in ada.start("simulation", network, dip_pct=90).text
    page = opened(ada, network, "simulation").send(dip_pct="90").text
    assert "“Deep dip below (%)” (90) must not be above “Voltage recovers to (%)”" in page
