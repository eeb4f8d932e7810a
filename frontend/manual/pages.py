"""The manual's Markdown pages, as HTML and as sections to search."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.anchors import anchors_plugin

# The wheel holds this folder beside the packages, as the repository does.
FOLDER = Path(__file__).parents[2] / "docs"
INDEX = "README.md"

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").use(anchors_plugin, max_level=4)
_MARKDOWN.add_render_rule("table_open", lambda *_: '<div class="scroll"><table>')
_MARKDOWN.add_render_rule("table_close", lambda *_: "</table></div>")


@dataclass(frozen=True)
class Section:
    level: int
    heading: str
    anchor: str
    text: str


@dataclass(frozen=True)
class Page:
    path: str
    """From the manual's folder. It is also the page's address, so that relative links hold in both."""
    html: str
    sections: list[Section]

    @property
    def title(self) -> str:
        return self.sections[0].heading


@cache
def files() -> dict[str, Path]:
    """By path. Nothing else is served."""
    found = [*FOLDER.rglob("*.md"), *FOLDER.rglob("*.png")]
    return {file.relative_to(FOLDER).as_posix(): file for file in sorted(found)}


def tokens_of(path: str) -> list[Token]:
    return _MARKDOWN.parse(files()[path].read_text(encoding="utf-8"))


@cache
def page(path: str) -> Page:
    tokens = tokens_of(path)
    for token in tokens:
        _unlink_repository(token.children or [], path)
    return Page(path, _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}), list(_sections(tokens)))


def all_pages() -> list[Page]:
    return [page(path) for path in files() if path.endswith(".md")]


def target_of(link: str, path: str) -> str:
    """The file that a relative link on a page leads to, from the manual's folder."""
    target = urlsplit(link).path
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), target)) if target else path


def _unlink_repository(inline: Sequence[Token], path: str) -> None:
    """The files around the manual are not served, so a link to one is left as its words."""
    is_outside = False
    for token in inline:
        if token.type == "link_open":
            is_outside = target_of(str(token.attrs["href"]), path).startswith("..")
        if token.type in ("link_open", "link_close"):
            token.hidden = is_outside


def _words(token: Token) -> str:
    if token.children is None:
        return token.content
    return "".join(" " if part.type == "softbreak" else part.content for part in token.children)


def _sections(tokens: Sequence[Token]) -> Iterator[Section]:
    starts = [place for place, token in enumerate(tokens) if token.type == "heading_open"]
    for start, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        opening, heading, *body = tokens[start:end]
        text = " ".join(filter(None, map(_words, body)))
        yield Section(int(opening.tag[1]), _words(heading), str(opening.attrs.get("id", "")), text)
