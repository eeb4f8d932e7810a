import re
from urllib.parse import urlsplit

import pytest
from django.urls import reverse

from frontend.manual import pages
from frontend.manual.guides import OF_KIND, OF_ROUTE
from frontend.manual.reference import generated_pages
from studies.kinds import KINDS

PAGES = [path for path in pages.files() if path.endswith(".md")]


def links_of(path):
    inline = [part for token in pages.tokens_of(path) for part in token.children or []]
    links = [part.attrs.get("href") or part.attrs["src"] for part in inline if part.type in ("link_open", "image")]
    return [link for link in links if not urlsplit(link).scheme]


def leads_somewhere(link, path):
    target, anchor = pages.target_of(link, path), urlsplit(link).fragment
    if target.startswith(".."):
        return (pages.FOLDER / target).exists()
    anchors = {section.anchor for section in pages.page(target).sections} if target in PAGES else set()
    return target in pages.files() and (not anchor or anchor in anchors)


@pytest.mark.parametrize("path", PAGES)
def test_every_link_and_picture_leads_somewhere(path):
    assert [link for link in links_of(path) if not leads_somewhere(link, path)] == []


def test_every_page_and_picture_can_be_reached_from_the_index():
    reached, waiting = set(), [pages.INDEX]
    while waiting:
        reached.add(path := waiting.pop())
        if path in PAGES:
            waiting += {pages.target_of(link, path) for link in links_of(path)} - reached
    assert set(pages.files()) - reached == set()


def test_the_readme_and_the_source_name_only_pages_that_exist():
    root = pages.FOLDER.parent
    sources = [
        file for package in ("engine", "studies", "frontend", "webapp") for file in (root / package).rglob("*.py")
    ]
    texts = [file.read_text() for file in [root / "README.md", root / "CHANGELOG.md", *sources]]
    named = {link for text in texts for link in re.findall(r"\bdocs/([\w/-]+\.(?:md|png)(?:#[\w-]+)?)", text)}
    assert len(named) > 10
    assert [link for link in named if not leads_somewhere(link, pages.INDEX)] == []


def test_the_generated_reference_is_up_to_date():
    stale = [path for path, text in generated_pages().items() if (pages.FOLDER / path).read_text() != text]
    assert stale == [], "run: python manage.py write_reference"


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_reference_explains_every_setting(kind):
    fields = kind.parameters().fields
    text = (pages.FOLDER / f"reference/studies/{kind.name}.md").read_text()
    assert [name for name, field in fields.items() if not field.help_text or f"`{name}`" not in text] == []


def test_every_kind_and_every_form_has_a_guide_that_exists():
    assert set(OF_KIND) == set(KINDS)
    assert {f"guides/{name}.md" for name in [*OF_KIND.values(), *OF_ROUTE.values()]} <= set(PAGES)


def test_a_search_puts_the_guide_first_and_keeps_the_query_as_text(client, db):
    found = client.get(reverse("manual-search"), {"q": "LOCATE fault"}).context["hits"]
    assert found[0].page.path == "guides/locate-a-fault.md"
    nothing = client.get(reverse("manual-search"), {"q": "<b>zzz"}).text
    assert "No section holds" in nothing
    assert "<b>zzz" not in nothing


@pytest.mark.parametrize("path", ["../README.md", "guides/../../pyproject.toml", "guides", "none.md"])
def test_nothing_but_the_manual_is_served(client, db, path):
    assert client.get(f"/manual/{path}").status_code == 404


def test_a_link_out_of_the_manual_is_served_as_words(client, db):
    index = client.get(reverse("manual")).text
    assert "changelog" in index
    assert "CHANGELOG.md" not in index
