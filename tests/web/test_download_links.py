import re
from pathlib import Path

import frontend


def test_no_link_to_the_api_has_the_download_attribute():
    """With it, a browser drops the page that explains a refusal, or saves that page under the file's name."""
    templates = (Path(frontend.__file__).parent / "templates").rglob("*.html")
    links = [link for path in templates for link in re.findall(r"<a [^>]*>", path.read_text(encoding="utf-8"))]
    to_api = [link for link in links if "'api:" in link]
    assert to_api
    assert [link for link in to_api if re.search(r"\sdownload[\s=>]", link)] == []
