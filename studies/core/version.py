"""The release that is running."""

from importlib.metadata import version

PRODUCT_VERSION = version("gridlore")
