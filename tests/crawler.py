"""Follows every link of a server's pages and API, as a reader who changes nothing."""

import csv
import io
from collections import deque
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

import httpx

_ADDRESSES = ("href", "src", "hx-get", "data-figure", "data-address")


class Page(HTMLParser):
    """A page's addresses, and the values of its inputs. A figure is also drawn with each control's last option."""

    def __init__(self, text):
        super().__init__()
        self.addresses = []
        self.links = []
        self.inputs = {}
        self._controlled = []
        self._last_options = {}
        self._form = None
        self._select = None
        self.feed(text)
        for address, form in self._controlled:
            self.addresses += [f"{address}?{urlencode([item])}" for item in self._last_options.get(form, {}).items()]

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.addresses += [given[name] for name in _ADDRESSES if given.get(name)]
        if "data-controls" in given:
            self._controlled.append((given["data-figure"], given["data-controls"]))
        if tag == "a" and given.get("href"):
            self.links.append(given["href"])
        elif tag == "form":
            self._form = given.get("id")
        elif tag == "select":
            self._select = given.get("name")
        elif tag == "option" and given.get("value"):
            self._last_options.setdefault(self._form, {})[self._select] = given["value"]
        elif tag == "input" and given.get("name"):
            self.inputs[given["name"]] = given.get("value")


def signed_in(server, user):
    browser = httpx.Client(base_url=server.url, follow_redirects=True, timeout=300, trust_env=False)
    browser.get(server.gridlore("link", user, "--url", server.url).strip()).raise_for_status()
    return browser


def _addresses_in(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [address for part in parts for address in _addresses_in(part)]
    return [value] if isinstance(value, str) and value.startswith(("http://", "/")) else []


def _read(response):
    """What the answer is, in brief, and the addresses in it."""
    found = {"status": response.status_code}
    content_type = response.headers.get("content-type", "")
    if "html" in content_type:
        return found, Page(response.text).addresses
    if "csv" in content_type:
        columns, *rows = csv.reader(io.StringIO(response.text))
        return found | {"columns": columns, "rows": len(rows)}, []
    if "json" in content_type and response.url.path.startswith("/api/"):
        return found, _addresses_in(response.json()) if response.url.path.endswith("/") else []
    if "json" in content_type:
        return found | {"drawn": not response.json().get("message")}, []
    return found, []


def _shape(address):
    """Addresses that differ only in their query's values, such as the orders of one table, have one shape."""
    parts = urlsplit(address)
    return parts.path, frozenset(parse_qs(parts.query, keep_blank_values=True))


def crawl(browser, addresses):
    """What was found at these addresses, and at one of each shape that they lead to on the same server."""
    waiting = deque(dict.fromkeys(addresses))
    shapes = set(map(_shape, waiting))
    found = {}
    while waiting:
        address = waiting.popleft()
        response = browser.get(address)
        found[address], links = _read(response)
        for link in links:
            url = httpx.URL(urljoin(str(response.url), link))
            path = url.raw_path.decode()
            if url.netloc == browser.base_url.netloc and _shape(path) not in shapes:
                shapes.add(_shape(path))
                waiting.append(path)
    return found
