"""The `gridlore` command."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management import execute_from_command_line
from django.db import OperationalError

from engine.errors import InputError
from webapp import datadir
from webapp.migrating import migrate
from webapp.processes import WorkerProcess

_MAX_DEFAULT_WORKERS = 4


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gridlore", description="Validated operating rules from power-grid cases.")
    parser.add_argument("--version", action="version", version=version("gridlore"))
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--data-dir", metavar="DIR", help="where the database and files are kept")
    shared.set_defaults(workers=0, migrates=True)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", parents=[shared], help="run the web server and its workers")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--no-examples", action="store_true", help="do not add the example networks")
    serve.set_defaults(run=_serve)

    worker = commands.add_parser("worker", parents=[shared], help="run more workers for a server")
    worker.set_defaults(run=_worker)
    for command in (serve, worker):
        command.add_argument("--workers", type=int, metavar="N", default=min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS))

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

    for name, run, meaning in (
        ("backup", _backup, "write all data to one zip file; the server may be running"),
        ("restore", _restore, "read a backup into an empty install"),
    ):
        command = commands.add_parser(name, parents=[shared], help=meaning)
        command.add_argument("file", type=Path)
        command.set_defaults(run=run)
    commands.add_parser("clean", parents=[shared], help="delete orphaned files now").set_defaults(run=_clean)
    check = commands.add_parser("check", parents=[shared], help="check the settings")
    check.add_argument("--deploy", action="store_true", help="also those that a server on a network needs")
    check.set_defaults(run=_check, migrates=False)
    health = commands.add_parser("health", parents=[shared], help="succeed if a worker on this host is reporting")
    health.set_defaults(run=_health, migrates=False)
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
    _check_workers(arguments)
    arguments.processes = [WorkerProcess(str(number)) for number in range(arguments.workers)]
    try:
        gc.disable()  # Imports make no garbage.
        django.setup()
        gc.freeze()
        gc.enable()
        if arguments.migrates:
            migrate(folder)
        arguments.run(arguments)
    except (ImproperlyConfigured, InputError, OSError) as error:
        raise SystemExit(str(error)) from None
    except OperationalError as error:
        raise SystemExit(f"The database failed: {error}") from None
    finally:
        for process in arguments.processes:
            process.kill()


def _check_workers(arguments: argparse.Namespace) -> None:
    """Only a web server whose broker other hosts can reach may do without."""
    needs_one = arguments.run == _worker or (arguments.run == _serve and not os.environ.get("GRIDLORE_BROKER_URL"))
    if arguments.workers < needs_one:
        raise SystemExit(f"--workers must be at least {needs_one:d}.")


def _serve(arguments: argparse.Namespace) -> None:
    from webapp.server import serve

    serve(arguments.host, arguments.port, arguments.processes, examples=not arguments.no_examples)


def _worker(arguments: argparse.Namespace) -> None:
    from webapp.server import work

    work(arguments.processes)


def _token(arguments: argparse.Namespace) -> None:
    from studies.people.accounts import create_token, ensure_member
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
    from frontend.views.people.accounts import sign_in_path
    from studies.people.resets import reset_path
    from studies.teams.models import User

    user = User.objects.filter(username__iexact=arguments.user).first()
    if user is None:
        raise SystemExit(f"There is no user “{arguments.user}”. `gridlore token USER --team TEAM` creates one.")
    print(arguments.url.rstrip("/") + (reset_path(user) if arguments.reset else sign_in_path(user)))


def _backup(arguments: argparse.Namespace) -> None:
    from studies.operations.backup import back_up

    contents = back_up(arguments.file)
    print(f"Wrote {contents.rows:,} records and {contents.files:,} files to {arguments.file}.")
    if contents.missing:
        raise SystemExit(
            f"It is incomplete: the file store lacks {len(contents.missing):,} files, such as {contents.missing[0]}. "
            "Check --data-dir and GRIDLORE_S3_BUCKET."
        )


def _restore(arguments: argparse.Namespace) -> None:
    from studies.operations.backup import restore

    contents = restore(arguments.file)
    print(f"Restored {contents.rows:,} records and {contents.files:,} files.")


def _clean(arguments: argparse.Namespace) -> None:
    from studies.operations.cleanup import clean_up

    print(f"Deleted {len(clean_up()):,} orphaned files.")


def _check(arguments: argparse.Namespace) -> None:
    execute_from_command_line(["gridlore", "check", "--fail-level=WARNING", *["--deploy"] * arguments.deploy])


def _health(arguments: argparse.Namespace) -> None:
    from studies.jobs.queue import live_workers
    from studies.jobs.runner import worker_name

    if not live_workers().filter(name__startswith=worker_name("")).exists():
        raise SystemExit("No worker on this host is reporting.")
