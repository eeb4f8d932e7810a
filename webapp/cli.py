"""The `gridlore` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

import django
from django.core.exceptions import ValidationError
from django.core.management import call_command
from filelock import FileLock

from webapp import datadir

_MOST_DEFAULT_WORKERS = 4


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gridlore", description="Validated operating rules from power-grid cases.")
    parser.add_argument("--version", action="version", version=version("gridlore"))
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--data-dir", metavar="DIR", help="where the database and files are kept")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", parents=[shared], help="run the web server and its workers")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--workers", type=int, metavar="N", default=min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS))
    serve.add_argument("--no-examples", action="store_true", help="do not add the example networks")
    serve.set_defaults(run=_serve)

    token = commands.add_parser("token", parents=[shared], help="print a new API token")
    token.add_argument("user")
    token.add_argument("--team", required=True)
    token.add_argument(
        "--role", choices=["viewer", "planner", "approver", "admin"], help="of a new member (default: planner)"
    )
    token.add_argument("--name", default="Command line", help="what the token is for")
    token.add_argument("--days", type=int, metavar="N", help="until it expires (default: 365)")
    token.add_argument("--assess-only", action="store_true", help="let it read and assess, and change nothing")
    token.set_defaults(run=_token)

    link = commands.add_parser("link", parents=[shared], help="print a one-time sign-in link for a user")
    link.add_argument("user")
    link.add_argument("--url", default="http://127.0.0.1:8000", help="the server's address")
    link.add_argument("--reset", action="store_true", help="make a link that sets a new password instead")
    link.set_defaults(run=_link)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    if arguments.data_dir:
        os.environ[datadir.VARIABLE] = arguments.data_dir
    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    os.umask(0o077)
    try:
        folder = datadir.data_dir()
    except OSError as error:
        raise SystemExit(f"Cannot use the data folder: {error}") from None
    django.setup()
    with FileLock(folder / "migrate.lock"):
        call_command("migrate", verbosity=0, skip_checks=True)
        call_command("createcachetable", verbosity=0)
    arguments.run(arguments)


def _serve(arguments: argparse.Namespace) -> None:
    from webapp.server import serve

    if arguments.workers < 1:
        raise SystemExit("--workers must be at least 1.")
    serve(arguments.host, arguments.port, arguments.workers, examples=not arguments.no_examples)


def _token(arguments: argparse.Namespace) -> None:
    from studies.teams.accounts import create_token, ensure_member
    from studies.teams.models import Role, Scope

    try:
        member = ensure_member(arguments.user, arguments.team, Role(arguments.role or Role.PLANNER))
        scope = Scope.ASSESS if arguments.assess_only else Scope.FULL
        token = create_token(member.user, arguments.name, scope=scope, days=arguments.days)
    except ValidationError as error:
        raise SystemExit(" ".join(error.messages)) from None
    if arguments.role and arguments.role != member.role:
        print(f"{member} is already a {member.role}, and stays one.", file=sys.stderr)
    print(token)


def _link(arguments: argparse.Namespace) -> None:
    from frontend.views.accounts import sign_in_path
    from studies.teams.models import User
    from studies.teams.resets import reset_path

    user = User.objects.filter(username__iexact=arguments.user).first()
    if user is None:
        raise SystemExit(f"There is no user “{arguments.user}”. `gridlore token USER --team TEAM` creates one.")
    print(arguments.url.rstrip("/") + (reset_path(user) if arguments.reset else sign_in_path(user)))
