"""The sections of the manual that hold every word asked for."""

from dataclasses import dataclass

from frontend.manual.pages import Page, Section, all_pages

_MOST_HITS = 30
_EXCERPT_BEFORE = 60
_EXCERPT_LENGTH = 220


@dataclass(frozen=True)
class Hit:
    page: Page
    section: Section
    excerpt: str


def search(query: str) -> list[Hit]:
    """Those with the words in their headings come first, and guides before the rest."""
    words = query.lower().split()
    hits = [
        Hit(page, section, _excerpt(section.text, words[0]))
        for page in all_pages()
        for section in page.sections
        if words and _count(words, f"{page.title} {section.heading} {section.text}") == len(words)
    ]
    hits.sort(key=lambda hit: (-_count(words, hit.section.heading), not hit.page.path.startswith("guides/")))
    return hits[:_MOST_HITS]


def _count(words: list[str], text: str) -> int:
    lowered = text.lower()
    return sum(word in lowered for word in words)


def _excerpt(text: str, word: str) -> str:
    start = text.rfind(" ", 0, max(text.lower().find(word) - _EXCERPT_BEFORE, 0)) + 1
    end = start + _EXCERPT_LENGTH
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
