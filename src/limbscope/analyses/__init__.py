"""The analyses, listed once for the command line, studies and the page. Each loads on first use."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from limbscope.analyses.base import Analysis


@dataclass(frozen=True)
class Command:
    """An analysis by its module and class, with its arguments and its name in a study's `job`.

    Of the `arguments`, the one that ends in "..." is the inputs, and any other is an option's.
    """

    home: str
    arguments: str
    about: str
    job: str = ""

    def load(self) -> "type[Analysis[Any, Any]]":
        """Import the analysis."""
        module, name = self.home.split(".")
        return getattr(import_module(f"{__name__}.{module}"), name)  # type: ignore[no-any-return]


COMMANDS = {
    "muscle": Command("muscle.Muscle", "RECORDING...", "Measure muscle architecture.", "muscle"),
    "landmark track": Command("landmark.Landmark", "RECORDING...", "Track points.", "landmark"),
    "landmark train": Command("training.Training", "RECORDING...", "Train a network on labels."),
    "landmark validate": Command(
        "tracker_validation.Validation", "RECORDING...", "Score networks on people left out."
    ),
    "cycles": Command("cycles.Cycles", "TABLE...", "Cut measurements into steps, and average."),
    "compare": Command("compare.Compare", "TABLE... REFERENCE", "Compare with a reference."),
    "shape build": Command("shape_build.ShapeBuild", "BONE...", "Build a shape model.", "build"),
    "shape fit": Command("shape_fit.ShapeFit", "MODEL TARGET...", "Fit bones or markers.", "fit"),
    "shape validate": Command(
        "shape_validation.ShapeValidate", "BONE...", "Score shape models on people left out."
    ),
}
JOBS = {command.job: command for command in COMMANDS.values() if command.job}
