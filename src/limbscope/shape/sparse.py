"""Fitting a model to a few landmarks, on the bone or on the skin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Side, cross, dot, lengths, unit
from limbscope.shape.distances import rms
from limbscope.shape.estimate import Estimate, FitOptions, Freedom, Readings, sparse_shape
from limbscope.shape.fitting import Fit, Fitter
from limbscope.shape.judging import OTHER_BONE_SIZE, Finding, UnusableBoneError, likely_unit
from limbscope.shape.landmarks import Points
from limbscope.shape.markers import FOOT_LAYOUT, Marker
from limbscope.shape.poses import align
from limbscope.shape.suspects import UNVERIFIED, check_layout

#: A person's click on a bone is off its surface, and off its landmark along it, by about these
#: standard deviations.
CLICK_OUTWARD_SD_MM, CLICK_ALONG_SD_MM = 0.7, 1.5
#: A landmark is less sharply defined on a larger bone, by this share of the size.
SLIDE_SHARE = 0.012
#: Steps of Gauss-Newton; the later half let the points slide.
ROUNDS = 6
#: The usual marker for the foot, and the base under it.
MARKER_DIAMETER_MM, MARKER_BASE_MM = 9.5, 1.5
#: The soft tissue's depth varies between people by about this share of itself.
DEPTH_SD_SHARE = 0.4
#: Points are in a line where their spread across it is under this share of that along it.
LINE_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Sighting:
    """A point that was seen `offset_mm` outward of a landmark, and how well that is known."""

    landmark: str
    label: str
    place: Floats
    offset_mm: float = 0.0
    outward_sd_mm: float = CLICK_OUTWARD_SD_MM
    along_sd_mm: float = CLICK_ALONG_SD_MM

    @classmethod
    def on_skin(
        cls, landmark: str, label: str, place: Floats, marker: Marker, diameter_mm: float
    ) -> "Sighting":
        """Model a marker's centre: over the soft tissue, the base and half the ball."""
        offset = marker.depth_mm + MARKER_BASE_MM + diameter_mm / 2
        outward = float(np.hypot(DEPTH_SD_SHARE * marker.depth_mm, 1.0))
        return cls(landmark, label, place, offset, outward, marker.sd_mm)


class _Reader:
    """Turns each sighting into three readings: one outward, and two along the surface."""

    def __init__(self, fitter: Fitter, freedom: Freedom, used: Sequence[Sighting]) -> None:
        model, landmarks = fitter.model, fitter.model.landmarks
        at = [landmarks.names.index(sighting.landmark) for sighting in used]
        self._model, self._modes = model, freedom.modes_mm
        self.places = np.array([sighting.place for sighting in used])
        self.rest = landmarks.places(model.mean.vertices)[at]
        # A landmark that the model has off the bone stands for the marker itself.
        on_bone = ~landmarks.offsets_mm[at].any(axis=1)
        outward = fitter.outward[at]
        self.offsets = outward * (on_bone * [sighting.offset_mm for sighting in used])[:, None]
        along = unit(cross(outward, np.eye(3)[np.abs(outward).argmin(axis=1)]))
        self._directions = np.stack([outward, along, cross(outward, along)], axis=1)
        self._modes_at = landmarks.carried(freedom.modes_mm).take(at, axis=1)
        self._residual = landmarks.carried(model.residual_mm[:, None])[at, 0]
        spreads = np.array([(s.outward_sd_mm, s.along_sd_mm, s.along_sd_mm) for s in used])
        spreads[~on_bone] = spreads[~on_bone].max(axis=1, keepdims=True)
        sliding = np.hypot(landmarks.scatter_mm[at], SLIDE_SHARE * fitter.piece_size_mm)
        self._noise = np.hypot(spreads, sliding[:, None] * np.where(on_bone[:, None], [0, 1, 1], 1))
        self._clicks = np.flatnonzero(on_bone & ~self.offsets.any(axis=1))
        self._around = fitter.around_landmarks[at][self._clicks]
        self._mean_around = model.mean.vertices.take(self._around, axis=0)
        self._modes_around = freedom.modes_mm.take(self._around, axis=1)

    def read(self, estimate: Estimate, *, slide: bool) -> Readings:
        """Read the gaps. With `slide`, allow for points that slipped along the bone.

        A click that slipped is still on the surface, so its outward gap is read where it lies.
        """
        places = estimate.pose(self.places) - self.offsets * estimate.pose.scale
        anchors = self.rest + np.tensordot(estimate.weights, self._modes_at, 1)
        points = np.repeat(anchors[:, None], 3, axis=1)
        modes_at = np.repeat(self._modes_at[:, :, None], 3, axis=2)
        directions, noise = self._directions.copy(), self._noise * estimate.pose.scale
        if slide and len(self._clicks):
            near = self._mean_around + np.tensordot(estimate.weights, self._modes_around, 1)
            rows, columns = (
                np.arange(len(near)),
                lengths(near - places[self._clicks, None]).argmin(1),
            )
            vertex = self._around[rows, columns]
            points[self._clicks, 0] = near[rows, columns]
            directions[self._clicks, 0] = self._model.normals[vertex]
            modes_at[:, self._clicks, 0] = self._modes[:, vertex]
        gaps = dot(places[:, None] - points, directions)
        if slide:
            # Slips have long tails: weigh them as Student's t with four degrees of freedom does.
            slip = (gaps[:, 1:] ** 2).sum(axis=1) / (noise[:, 1] ** 2 + self._residual**2)
            noise[:, 1:] *= np.sqrt(np.maximum((4 + slip) / 6, 1))[:, None]
        return Readings(
            points=points.reshape(-1, 3),
            directions=directions.reshape(-1, 3),
            gaps_mm=gaps.ravel(),
            modes_at=modes_at.reshape(len(modes_at), gaps.size, 3),
            noise_mm=noise.ravel(),
            residual_mm=np.repeat(self._residual, 3),
        )


def fit_landmarks(fitter: Fitter, seen: Sequence[Sighting], side: Side, options: FitOptions) -> Fit:
    """Fit to those of the sightings whose landmarks the model has, and check with the others."""
    model = fitter.model
    used = [sighting for sighting in seen if sighting.landmark in model.landmarks.names]
    mirrored = side != model.side
    freedom = fitter.freedom(options.modes)[0]
    reader = _Reader(fitter, freedom, used)
    places, usual = reader.places, reader.rest + reader.offsets
    _check_spread(places, usual, [sighting.label for sighting in used])
    estimate = Estimate(align(places, usual, mirrored=mirrored), np.zeros(len(freedom.modes_mm)))
    for done in range(ROUNDS + 1):
        readings = reader.read(estimate, slide=done >= ROUNDS // 2 and options.mahalanobis is None)
        white = readings.whitener(model.size_mm, options.mahalanobis, len(used))
        if done < ROUNDS:
            estimate = estimate.stepped(white @ readings.rows(), white @ readings.gaps_mm, freedom)
    vertices, sd = sparse_shape(model, freedom, estimate, readings, options)

    layout = dict(zip((sighting.landmark for sighting in used), usual, strict=True))
    findings = _suspects(seen, layout, side, mirrored=mirrored)
    readings = reader.read(estimate, slide=False)
    misses = readings.whitener(model.size_mm) @ readings.gaps_mm
    surprise = misses @ misses + estimate.weights @ estimate.weights
    surprise += (np.log(estimate.pose.scale) / max(freedom.size_sd, 0.2)) ** 2
    free = 3 * len(used) - 6
    if surprise > 2 * free + 20 and set(findings) <= {UNVERIFIED}:
        note = "No likely bone of this model has its landmarks there. Check their names and places."
        findings.append(Finding("unusual", note))
    fitted = model.landmarks.of_bone(model.mean.vertices, vertices, mirrored=mirrored)
    expected = [fitted[name] for name in layout] + reader.offsets @ estimate.pose.turn
    return Fit(
        vertices=vertices,
        mirrored=mirrored,
        sd_mm=sd,
        rmse_mm=rms(lengths(expected - places)),
        findings=tuple(findings),
    )


def in_line(places: Floats) -> bool:
    """Tell whether points lie so nearly in a line that they leave a spin open."""
    spread = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    return bool(spread[1] <= LINE_SHARE * spread[0])


def _check_spread(places: Floats, usual: Floats, labels: Sequence[str]) -> None:
    if in_line(places):
        raise InputError(
            f"the landmarks {', '.join(labels)} lie in a line, so the bone could spin about it. "
            "Add one that is off the line."
        )
    ratio = float(
        rms(lengths(places - places.mean(axis=0))) / rms(lengths(usual - usual.mean(axis=0)))
    )
    if not 1 / OTHER_BONE_SIZE < ratio < OTHER_BONE_SIZE:
        other_unit = not 0.2 < ratio < 5
        raise UnusableBoneError(
            "unit" if other_unit else "other_bone",
            f"the landmarks span {ratio:.3g} times what they do on the model. "
            + (
                f"They seem to be in {likely_unit(ratio)}: give them in mm."
                if other_unit
                else f"Check that {', '.join(labels)} are all on this bone."
            ),
        )


def _suspects(
    seen: Sequence[Sighting], layout: Points, side: Side, *, mirrored: bool
) -> list[Finding]:
    """Check against the model's own landmarks, then against the rest of the foot."""
    points = {sighting.landmark: sighting.place for sighting in seen}
    labels: Mapping[str, str] = {sighting.landmark: sighting.label for sighting in seen}
    own = check_layout(points, layout, labels, side, mirrored=mirrored)
    if own != [UNVERIFIED] and own:
        return own
    if FOOT_LAYOUT.keys() & points.keys() <= layout.keys():
        return own
    foot = check_layout(points, FOOT_LAYOUT, labels, side, mirrored=side == "left")
    return own if foot == [UNVERIFIED] else foot
