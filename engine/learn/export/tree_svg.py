"""A decision tree as an SVG drawing, with a row for each node so that it stays readable at any size."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from engine.learn.export.colours import class_colours
from engine.learn.models.rule_model import RuleModel
from engine.learn.models.tree import Tree

_ROW = 24
_INDENT = 20
_PADDING = 20
_TOP = 84
_BAR = 100
# Text cannot be measured here. This is a generous width for one character.
_CHARACTER = 7.2
_INK, _MUTED, _LINE = "#1b2733", "#5b6876", "#a9b4bf"


def tree_svg(model: RuleModel, title: str, class_names: Mapping[str, str]) -> bytes:
    tree = model.tree
    numbers = {leaf: number for number, leaf in enumerate(model.rules, 1)}
    assert tree is not None  # noqa: S101
    names = [class_names[label] for label in model.classes]
    colours = [class_colours(class_names)[label] for label in model.classes]
    y = {node: _TOP + row * _ROW for row, node in enumerate(_top_down(tree))}
    x = (_PADDING + 6 + _INDENT * tree.depth).tolist()
    tests = {node: tree.condition(node).text(model.attributes) if node else "All samples" for node in y}
    verdicts = {
        leaf: f"{names[rule.label]} · rule {numbers[leaf]} · {rule.support:,} samples · "
        f"confidence {rule.confidence:.1%}"
        for leaf, rule in model.rules.items()
    }
    bars = max(x[node] + 30 + _CHARACTER * len(test) for node, test in tests.items())
    legend = sum(30 + _CHARACTER * len(name) for name in names)
    rows = bars + _BAR + 12 + _CHARACTER * max(map(len, verdicts.values()))
    width = round(max(rows, legend, 10 * len(title)) + 2 * _PADDING)
    height = _TOP + len(y) * _ROW

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", role="img")
    svg.attrib |= _values(width=width, height=height, font_family="sans-serif", font_size=13, fill=_INK)
    _add(svg, "title", title)
    _add(svg, "rect", width=width, height=height, fill="#fff")
    _add(svg, "text", title, x=_PADDING, y=30, font_size=17, font_weight="bold")
    left: float = _PADDING
    for name, colour in zip(names, colours, strict=True):
        _add(svg, "circle", cx=left + 6, cy=52, r=6, fill=colour)
        _add(svg, "text", name, x=left + 17, y=56.5, fill=_MUTED)
        left += 30 + _CHARACTER * len(name)
    for top in list(y.values())[::2]:
        _add(svg, "rect", y=top - _ROW / 2, width=width, height=_ROW, fill="#f6f8fa")
    links = (f"M{x[parent]} {y[parent]}V{y[node]}H{x[node]}" for node, parent in enumerate(tree.parent.tolist()))
    _add(svg, "path", d="".join(links), fill="none", stroke=_LINE)
    for node, middle in y.items():
        rule = model.rules.get(node)
        fill = colours[rule.label] if rule else _INK
        _add(svg, "circle", cx=x[node], cy=middle, r=6 if rule else 3, fill=fill)
        _add(svg, "text", tests[node], x=x[node] + 11, y=middle + 4.5)
        left = bars
        for share, colour in zip(tree.distribution[node].tolist(), colours, strict=True):
            if share:
                _add(svg, "rect", x=left, y=middle - 6, width=share * _BAR, height=12, fill=colour)
                left += share * _BAR
        words = verdicts.get(node, f"{tree.counts[node].sum():,.0f} samples")
        _add(svg, "text", words, x=bars + _BAR + 12, y=middle + 4.5, fill=_INK if rule else _MUTED)
    return bytes(tostring(svg, "utf-8", xml_declaration=True))


def _top_down(tree: Tree) -> Iterator[int]:
    pending = [0]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(tree.children(node)))


def _values(**values: str | float) -> dict[str, str]:
    return {
        name.replace("_", "-"): value if isinstance(value, str) else str(round(value, 1))
        for name, value in values.items()
    }


def _add(svg: Element, tag: str, text: str | None = None, **values: str | float) -> None:
    SubElement(svg, tag, _values(**values)).text = text
