"""Pages, templates, figures and static files."""
