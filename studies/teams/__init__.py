"""Users, teams, roles and tokens. This app imports nothing above it."""
