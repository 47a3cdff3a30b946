"""The dashboard: Panel pages over one settings store for each browser tab."""

from invenc.app.shell import create_page

__all__ = ["create_page"]
