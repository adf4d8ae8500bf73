"""Fitting a model to the whole surface of a bone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.mesh import Mesh, Side, unit
from limbscope.shape import bone_checks
from limbscope.shape.bone_checks import Finding
from limbscope.shape.distances import Gap
from limbscope.shape.estimate import Estimate, FitOptions, Freedom, jacobian
from limbscope.shape.foot_model import foot_freedom
from limbscope.shape.mesh_repair import Surface
from limbscope.shape.model import ShapeModel
from limbscope.shape.overlap import separated
from limbscope.shape.poses import Pose
from limbscope.shape.posing import PoseSearch
from limbscope.shape.samples import Samples, pair_up
from limbscope.shape.surface_refinement import follow
from limbscope.shape.warping import READINGS, Warp

#: The weight of normals in each round's pairs, as a share of a piece's size.
NORMAL_WEIGHTS = (0.1, 0.06, 0.03, 0.01, 0.01)
#: The half-width of the 95% band, in standard deviations.
BAND_95 = 1.96
#: A fit whose error is this many times that of the model's left-out bones is unusual.
UNUSUAL_RATIO = 1.7


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A model's vertices on a target, in the target's coordinates.

    Attributes
    ----------
    mirrored
        Whether the target is of the other side than the model.
    sd_mm
        Each vertex's standard deviation along its normal. The 95% band is 1.96 times this.
    rmse_mm
        The distance from what was fitted to: the surface (both ways), the part, or the landmarks.
    """

    vertices: Floats
    mirrored: bool
    sd_mm: Floats
    rmse_mm: float
    findings: tuple[Finding, ...]

    def mesh(self, model: ShapeModel) -> Mesh:
        """Give the bone, with outward normals."""
        return Mesh(self.vertices, model.mean.faces[:, ::-1] if self.mirrored else model.mean.faces)


class Fitter:
    """A model with what its fits share."""

    def __init__(self, model: ShapeModel) -> None:
        self.model = model
        self.template = model.template
        self.piece_size_mm = model.size_mm / self.template.surface.n_pieces**0.5
        self._freedoms: dict[int | None, tuple[Freedom, Floats]] = {}

    @cached_property
    def mean_samples(self) -> Samples:
        """Samples of the mean bone."""
        return self.template.probe(self.model.mean.vertices[self.template.probe_corners])

    @cached_property
    def search(self) -> PoseSearch:
        """What poses a whole bone on the mean one."""
        return PoseSearch(self.mean_samples)

    @cached_property
    def _warp(self) -> Warp:
        return Warp(self.template)

    @cached_property
    def outward(self) -> Floats:
        """The direction in which the skin lies from each landmark: the normal, smoothed."""
        return unit(self.model.landmarks.carried(self.template.smooth(self.model.normals, 30)))

    def freedom(self, modes: int | None) -> tuple[Freedom, Floats]:
        """Give what a fit with so many modes may change, and those modes at the probe's corners."""
        if modes not in self._freedoms:
            freedom = (foot_freedom if self.model.bone_names else Freedom.of)(self.model, modes)
            self._freedoms[modes] = freedom, freedom.modes_mm[:, self.template.probe_corners]
        return self._freedoms[modes]

    def probe(self, weights: Floats, at_corners: Floats) -> Samples:
        """Give the samples of the shape with these weights."""
        corners = self.model.mean.vertices[self.template.probe_corners]
        return self.template.probe(corners + np.tensordot(weights, at_corners, 1))

    def apart(self, vertices: Floats, *, mirrored: bool) -> tuple[Floats, list[Finding]]:
        """Keep the predicted bones of a whole foot out of each other."""
        if not self.model.bone_names:
            return vertices, []
        unseen = np.zeros(len(self.model.bone_names), bool)
        return separated(self.model, vertices, unseen, mirrored=mirrored)

    def narrowed(self, estimate: Estimate, modes: int) -> Estimate:
        """Turn an estimate with all freedom into a start for one with the first modes alone."""
        full = self.freedom(None)[0]
        shape = self.model.mean.vertices + np.tensordot(estimate.weights, full.modes_mm, 1)
        scores, pose = self.model.project(
            estimate.pose.inverse()(shape), mirrored=estimate.pose.mirrored
        )
        return Estimate(pose, np.append(scores[:modes], np.zeros(full.postures)))

    def to_surface(
        self, bone: Surface, samples: Samples, side: Side | None, options: FitOptions
    ) -> Fit:
        """Fit to a whole bone with the model's number of pieces, in any pose.

        A bone of another kind is flagged, and not refined.
        """
        model = self.model
        candidates = self.search.candidates(samples)
        candidate, findings = bone_checks.choose_side(candidates, side, model.side)
        if stranger := bone_checks.other_bone(candidate, samples.size / model.size_mm):
            findings = [stranger]
        fit = self.from_pose(bone, samples, candidate.pose, options, stranger=bool(stranger))
        return replace(fit, findings=(*findings, *fit.findings))

    def from_pose(
        self,
        bone: Surface,
        samples: Samples,
        pose: Pose,
        options: FitOptions,
        *,
        stranger: bool = False,
    ) -> Fit:
        """Fit to a whole bone that `pose` takes roughly onto the mean one."""
        model, findings = self.model, []
        numbered, numbers = self.search.placed(samples, pose)
        samples = replace(samples, piece=numbered.piece)
        estimate = Estimate(pose, np.zeros(len(model.modes_mm)))
        estimate, gap_mm = self._settle(estimate, samples, FitOptions(), NORMAL_WEIGHTS)
        if not stranger and gap_mm > UNUSUAL_RATIO * model.typical_error_mm + 0.002 * model.size_mm:
            note = (
                f"The model fits it {gap_mm / model.typical_error_mm:.1f} times less well than it "
                "fitted left-out bones. Check that it is whole, and like the model's people."
            )
            findings.append(Finding("unusual", note))
        if options.modes is not None:
            estimate = self.narrowed(estimate, options.modes)
        if options.modes is not None or options.mahalanobis is not None:
            estimate = self._settle(estimate, samples, options, NORMAL_WEIGHTS[1:])[0]

        freedom, pose = self.freedom(options.modes)[0], estimate.pose
        shape = model.mean.vertices + np.tensordot(estimate.weights, freedom.modes_mm, 1)
        if options.refine and not stranger:
            start = self._warp.onto(shape, samples.moved(pose))
            vertices, gap = follow(self.template, start, bone, pose, numbers)
            findings += bone_checks.poor_registration(self.template, vertices, gap, samples.size)
        else:
            vertices = pose.inverse()(shape)
            gap = Gap.quickly(Mesh(vertices, model.mean.faces), bone)
        # Errors gather where they did for left-out bones, and are as large as this fit's.
        pattern = np.sqrt(model.residual_mm**2 + freedom.unused_mm2)
        return Fit(
            vertices=vertices,
            mirrored=pose.mirrored,
            sd_mm=pattern * gap.rmse_mm / np.sqrt(model.shares @ pattern**2),
            rmse_mm=gap.rmse_mm,
            findings=tuple(findings),
        )

    def _settle(
        self, estimate: Estimate, bone: Samples, options: FitOptions, rounds: tuple[float, ...]
    ) -> tuple[Estimate, float]:
        """Iterate pairs and steps. Give the estimate, and the last gap in the model's mm."""
        freedom, at_corners = self.freedom(options.modes)
        at_probe = at_corners.mean(axis=1)
        size = self.piece_size_mm
        for normal_weight in rounds:
            probe = self.probe(estimate.weights, at_corners)
            pairs = pair_up(probe, bone.moved(estimate.pose), normal_weight * size)
            gap = max(pairs.rms, 1e-3)
            weight = options.mahalanobis
            trust = READINGS * bone.n_pieces / gap**2 if weight is None else 1 / max(weight, 1e-9)
            root = np.sqrt(trust * pairs.robust_shares(8 * gap))
            rows = jacobian(
                probe.points[pairs.own], pairs.direction, at_probe.take(pairs.own, axis=1)
            )
            estimate = estimate.stepped(rows * root[:, None], pairs.gap * root, freedom)
        return estimate, gap
