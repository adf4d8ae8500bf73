"""Links from a report to the pages beside it."""

from urllib.parse import quote

from markupsafe import Markup


def link(text: str, relative_path: str) -> str:
    """Give a cell or a note that a page shows as a link. `text` is escaped, as all text is."""
    return Markup('<a href="{}">{}</a>').format(quote(relative_path), text)
