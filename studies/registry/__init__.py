"""Named models, their versions and approvals."""
