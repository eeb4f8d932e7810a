"""One of everything that the API serves."""

from tests.web.conftest import SMALL_RULES, Caller

# By the key of a body, the collection whose id it takes.
_REFERENCES = {"network": "networks", "study": "studies", "model": "models", "sample_set": "sample-sets"}


def populate():
    """Returns the caller: an admin of the team, and of the server."""
    ada, boss = Caller(), Caller("boss", "North", "admin")
    boss.user.is_superuser = True
    boss.user.save()
    boss.credentials()
    ada.run("voltage_rules", ada.upload(), **SMALL_RULES)
    for caller, path, body in ((boss, "invitations/", {}),):
        response = caller.send(path, body)
        assert response.status_code == 201, (path, response.text)
    return boss


def real_values(caller, path):
    """What an operation's path parameters and the keys of its body can name."""

    def first(collection):
        return caller.read(f"{collection}/")["results"][0]["id"]

    values = {key: first(collection) for key, collection in _REFERENCES.items()} | {"team": "North"}
    if "/{id}/" in path:
        values["id"] = first(path.removeprefix("/api/v1/").partition("/{id}/")[0])
    if "/tables/" in path:
        values["name"] = "buses" if "/networks/" in path else "rules"
    return values
