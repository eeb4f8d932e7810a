"""The pages of the manual that are generated."""

from frontend.manual.request_reference import requests_page
from frontend.manual.study_reference import study_page
from studies.kinds import KINDS


def generated_pages() -> dict[str, str]:
    """Their Markdown, by path."""
    studies = {f"reference/studies/{kind.name}.md": study_page(kind) for kind in KINDS.values()}
    return studies | {"reference/requests.md": requests_page()}
