"""Scoring a whole foot bone by bone, beside its segments fitted alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limbscope.core.arrays import Floats, Ints
from limbscope.core.mesh import Mesh, Side, join_meshes
from limbscope.shape.bone_names import SEGMENTS
from limbscope.shape.building import Cohort
from limbscope.shape.distances import Gap
from limbscope.shape.estimate import FitOptions
from limbscope.shape.fitting import BAND_95, Fit, Fitter
from limbscope.shape.landmarks import Points
from limbscope.shape.mesh_repair import Surface
from limbscope.shape.model import learn_model
from limbscope.shape.poses import align
from limbscope.shape.samples import sample_surface
from limbscope.shape.sparse import Sighting, fit_landmarks, in_line
from limbscope.shape.targets import foot_fitter
from limbscope.shape.template import Template


@dataclass(frozen=True, slots=True)
class BoneScore:
    """How well one method rebuilt one bone of a left-out foot."""

    foot: str
    bone: str
    method: str
    rmse_mm: float
    hausdorff_mm: float
    band_covers_pct: float


@dataclass(frozen=True, eq=False)
class _Segment:
    """A model of some of a foot's bones, which are `numbers` there and have the vertices `at`."""

    fitter: Fitter
    numbers: Sequence[int]
    at: Ints


class FootScorer:
    """Scores left-out feet against one fold's model, and against its segments' own models."""

    def __init__(self, fitter: Fitter, trained: Cohort) -> None:
        self._fitter, self._model, self._trained = fitter, fitter.model, trained

    @cached_property
    def _segments(self) -> list[_Segment]:
        """Model each segment from the same registered feet, as they lay."""
        model, bones, segments = self._model, self._trained.bones, []
        carriers = model.template.vertex_piece[model.landmarks.corners[:, 0]]
        for name, own in SEGMENTS.items():
            if not (numbers := [n for n, bone in enumerate(model.bone_names) if bone in own]):
                continue
            faces = np.flatnonzero(np.isin(model.piece, numbers))
            at = np.flatnonzero(np.isin(model.template.vertex_piece, numbers))
            surface = Surface(
                model.mean.with_faces(faces), np.searchsorted(numbers, model.piece[faces])
            )
            shapes = [done.pose(done.vertices)[at] / done.pose.scale for done in bones]
            people = [done.bone.person for done in bones]
            alone = learn_model(shapes, Template(surface), people, name=name, size_separate=False)
            pose = align(surface.mesh.vertices, alone.mean.vertices, scale=True)
            places = zip(model.landmark_places.items(), carriers, strict=True)
            points = {point: pose(place) for (point, place), on in places if on in numbers}
            segments.append(_Segment(Fitter(alone.with_points(points)), numbers, at))
        return segments

    def scores(
        self, name: str, scan: Surface, fits: dict[str, Fit], points: Points
    ) -> Iterator[BoneScore]:
        """Score the whole foot's `fits`, each segment from the other three, and each one alone."""
        model, refined = self._model, fits["refined"]
        side: Side = "left" if refined.mirrored else "right"
        pieces = scan.pieces()
        centres = np.array([piece.vertices.mean(axis=0) for piece in pieces])
        truth = [
            pieces[int(np.linalg.norm(centres - centre, axis=1).argmin())]
            for centre in model.skeleton.centres_of(refined.vertices)
        ]

        def score(
            method: str, vertices: Floats, sd_mm: Floats, numbers: Sequence[int]
        ) -> Iterator[BoneScore]:
            for number in numbers:
                own = Mesh(vertices, model.mean.faces).with_faces(
                    np.flatnonzero(model.piece == number)
                )
                gap = Gap.between(own, truth[number])
                covered = 100 * np.mean(
                    gap.there <= BAND_95 * sd_mm[model.skeleton.members[number]]
                )
                yield BoneScore(
                    name,
                    model.bone_names[number],
                    method,
                    gap.rmse_mm,
                    gap.hausdorff_mm,
                    float(covered),
                )

        for method in ("surface", "all_landmarks" if "all_landmarks" in fits else "sparse"):
            fit, label = fits[method], "surface" if method == "surface" else "landmarks"
            yield from score(label, fit.vertices, fit.sd_mm, range(len(truth)))
        for segment in self._segments:
            if others := [bone for n, bone in enumerate(truth) if n not in segment.numbers]:
                fit = foot_fitter(self._fitter).fit(join_meshes(others), side, FitOptions()).fit
                yield from score("other_segments", fit.vertices, fit.sd_mm, segment.numbers)
            for method, fit in _alone(segment, [truth[n] for n in segment.numbers], points, side):
                vertices, sd_mm = refined.vertices.copy(), refined.sd_mm.copy()
                vertices[segment.at], sd_mm[segment.at] = fit.vertices, fit.sd_mm
                yield from score(method, vertices, sd_mm, segment.numbers)


def _alone(
    segment: _Segment, bones: list[Mesh], points: Points, side: Side
) -> Iterator[tuple[str, Fit]]:
    fitter = segment.fitter
    surface = Surface(
        join_meshes(bones), np.repeat(np.arange(len(bones)), [len(b.faces) for b in bones])
    )
    yield "surface_alone", fitter.to_surface(surface, sample_surface(surface), None, FitOptions())
    seen = [Sighting(n, (n,), at) for n, at in points.items() if n in fitter.model.own_landmarks]
    if len(seen) >= 3 and not in_line(np.array([one.place for one in seen])):
        yield "landmarks_alone", fit_landmarks(fitter, seen, side, FitOptions())
