"""The self-contained `report.html`."""

from collections.abc import Sequence
from dataclasses import replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from limbscope.core.version import VERSION
from limbscope.report.section import Picture, Section

#: The most bytes of pictures on a page. As text they take a third more, and so stay under 20 MB.
PICTURE_BYTES = 14_000_000


def render_page(title: str, sections: Sequence[Section]) -> str:
    """Lay out the sections under an index that lists the doubtful ones first."""
    environment = Environment(
        loader=PackageLoader("limbscope.report"), autoescape=True, undefined=StrictUndefined
    )
    weight = sum(len(b.data) for one in sections for b in one.blocks if isinstance(b, Picture))
    if weight > PICTURE_BYTES:
        sections = [_lighter(section, PICTURE_BYTES / weight) for section in sections]
    urgency = {"failed": 0, "check": 1, "good": 2}
    index = sorted(enumerate(sections, 1), key=lambda entry: urgency[entry[1].verdict])
    return environment.get_template("report.html").render(
        title=title, sections=sections, index=index, version=VERSION
    )


def _lighter(section: Section, share: float) -> Section:
    blocks = (b.lighter(share) if isinstance(b, Picture) else b for b in section.blocks)
    return replace(section, blocks=tuple(blocks))
