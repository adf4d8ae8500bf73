"""The self-contained `report.html`."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from limbscope.core.version import VERSION
from limbscope.report.section import Section


def render_page(title: str, sections: Sequence[Section]) -> str:
    """Lay out the sections under an index that lists the doubtful ones first."""
    environment = Environment(
        loader=PackageLoader("limbscope.report"), autoescape=True, undefined=StrictUndefined
    )
    urgency = {"failed": 0, "check": 1, "good": 2}
    index = sorted(enumerate(sections, 1), key=lambda entry: urgency[entry[1].verdict])
    return environment.get_template("report.html").render(
        title=title, sections=sections, index=index, version=VERSION
    )
