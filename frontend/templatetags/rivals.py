"""The rows of a comparison of learners, for any study's page."""

from django import template

from frontend.figures.rivals import ranked_rivals

register = template.Library()
register.filter(ranked_rivals)
