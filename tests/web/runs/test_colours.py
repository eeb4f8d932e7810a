from itertools import combinations

import numpy as np
import pytest

from frontend.figures.theme import CLASS_COLOURS, class_colours, element_style, text_colour
from frontend.templatetags.gridlore import class_badge

BLUE, ORANGE, RED = CLASS_COLOURS
# Linear RGB as seen with no red cones, and with no green cones (Viénot, Brettel and Mollon, 1999).
_SIGHTS = (
    np.eye(3),
    np.array([[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]]),
    np.array([[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]]),
)


def colours_of(*names):
    return list(class_colours({name: name for name in names}).values())


def linear(colour):
    digits = colour[1:] if len(colour) == 7 else colour[1] * 6
    shares = np.array(list(bytes.fromhex(digits))) / 255
    return np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)


def test_the_safest_class_is_blue_and_the_gravest_red_whatever_their_names():
    assert colours_of("Stable", "Unstable") == colours_of("0", "1") == [BLUE, RED]
    assert colours_of("Gut", "Knapp", "Kritisch") == colours_of("Normal", "Alert", "Emergency") == [BLUE, ORANGE, RED]
    assert colours_of("green", "yellow", "amber", "red")[::3] == [BLUE, RED]
    assert colours_of("normal", "ALERT") == [BLUE, ORANGE]
    assert colours_of("Alert", "alert") == [BLUE, RED]
    assert len(colours_of(*map(str, range(50)))) == 50


@pytest.mark.parametrize("sight", _SIGHTS, ids=["usual", "protanopia", "deuteranopia"])
def test_seven_classes_stay_apart_for_a_colour_blind_reader(sight):
    seen = [(sight @ linear(colour)).clip(0, 1) ** (1 / 2.2) for colour in colours_of(*"abcdefg")]
    assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 0.15


def test_a_badge_can_be_read_and_keeps_a_name_as_text():
    for colour in colours_of(*"abcdefgh"):
        dark, light = sorted(linear(each) @ [0.2126, 0.7152, 0.0722] + 0.05 for each in (colour, text_colour(colour)))
        assert light / dark >= 4.5, colour
    assert class_badge({"a": "<i>", "b": "B"}, "a").endswith(f'{BLUE}; color: #fff">&lt;i&gt;</span>')
    assert class_badge({}, "<i>") == '<span class="badge">&lt;i&gt;</span>'


def test_each_of_many_machines_has_a_line_of_its_own_and_keeps_its_colour_when_faint():
    assert len({str(element_style(place)) for place in range(180)}) == 180
    assert element_style(33, faint=True)["line"]["color"] == element_style(33)["line"]["color"]
