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
    "muscle": Command(
        "muscle.Muscle",
        "RECORDING...",
        "Measure fascicle length, pennation and thickness in stills or videos.",
        job="muscle",
    ),
    "landmark track": Command(
        "landmark.Landmark",
        "RECORDING...",
        "Track points both ways from one label or many, or with a trained model.",
        job="landmark",
    ),
    "landmark train": Command(
        "training.Training",
        "RECORDING...",
        "Train a network that finds the labelled points with no click.",
    ),
    "landmark validate": Command(
        "tracker_validation.Validation",
        "RECORDING...",
        "Leave out one person at a time, train on the rest, and score.",
    ),
    "cycles": Command(
        "cycles.Cycles",
        "TABLE...",
        "Cut measurements into steps: the mean step, its repeatability, its match to a reference.",
    ),
    "compare": Command(
        "compare.Compare",
        "TABLE... REFERENCE",
        "Compare results with a reference: RMSE, bias and limits of agreement, CoV and ICC.",
    ),
    "shape build": Command(
        "shape_build.ShapeBuild",
        "BONE...",
        "Build a model from bones in any pose, left and right mixed.",
        job="build",
    ),
    "shape fit": Command(
        "shape_fit.ShapeFit",
        "MODEL TARGET...",
        "Fit a model to bones, parts of bones, landmarks or skin markers.",
        job="fit",
    ),
    "shape validate": Command(
        "shape_validation.ShapeValidate",
        "BONE...",
        "Leave out each person, and measure how well a model of the rest rebuilds their bones.",
    ),
}
JOBS = {command.job: command for command in COMMANDS.values() if command.job}
