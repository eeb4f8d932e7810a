"""The audit log."""

from studies.teams.models import AuditEntry, Team, User


def record(team: Team, user: User, action: str, subject: object, detail: str = "") -> None:
    """Call this in the transaction that does the deed. The action is a verb in the past tense, such as "approved"."""
    AuditEntry.objects.create(team=team, actor=user.username, action=action, subject=str(subject)[:300], detail=detail)
