"""Fitting a model to a part of a bone's surface, or to a cloud of points on it, in any pose."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from limbscope.core.arrays import Floats
from limbscope.core.errors import InputError
from limbscope.core.mesh import Mesh, Side, cross, dot, lengths, totals, unit
from limbscope.shape.bone_checks import Finding, likely_unit, opposite
from limbscope.shape.distances import Locator, rms
from limbscope.shape.estimate import Estimate, FitOptions, Readings, small_turn, sparse_shape
from limbscope.shape.fitting import UNUSUAL_RATIO, Fit, Fitter
from limbscope.shape.poses import Pose
from limbscope.shape.samples import Samples, nearest

#: Fewer points than this cannot show where on a bone they lie.
LEAST_POINTS = 30
#: The points that a part is thinned to for the fit.
PART_SAMPLES = 300
#: A segmented surface is good to about this.
SURFACE_SD_MM = 0.3
#: The search tries the part's middle at so many places on the bone, in so many spins each.
PLACES, SPINS = 110, 10
#: Each round of the search: (poses that enter it, points of the part, iterations).
SEARCH = ((None, 28, 2), (300, 70, 4))
#: Poses of each side that are then fitted with the modes.
FINALISTS = 4
#: Another pose or side is a rival where its error is under this many times the best one's.
RIVAL_RATIO = 1.15
#: Two poses are one where they put the part's points this near, as a share of the size.
SAME_POSE_SHARE = 0.08


def sample_cloud(points: Floats) -> Samples:
    """Thin a point cloud evenly, and give each sample the normal, of either sign, of its patch."""
    points = np.unique(points, axis=0)
    if len(points) < LEAST_POINTS:
        raise InputError(
            f"it has {len(points)} different points, and a part of a surface needs {LEAST_POINTS}. "
            "If these are landmarks, give their names in a column 'landmark'."
        )
    points = points[:: len(points) // 20000 + 1]
    tree = KDTree(points)
    few = min(12, len(points) // 4)
    # The distance to the n-th neighbour gives the area that a point stands for. A stray point
    # has far neighbours, so its area is capped.
    areas = np.pi * np.ravel(tree.query(points, [few + 1])[0]) ** 2 / few
    areas = np.minimum(areas, 3 * np.median(areas))
    cloud = Samples(points, np.zeros_like(points), areas, np.zeros(len(points), np.int64))
    chosen, cell = cloud.spread(2 * PART_SAMPLES)
    patches = points[tree.query(points[chosen], max(few, len(points) // 150))[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.mT @ patches)[1][:, :, 0]
    return Samples(points[chosen], normals, totals(cell, areas), cloud.piece[chosen])


@dataclass(frozen=True, eq=False)
class _Trial:
    estimate: Estimate
    error_mm: float


def fit_part(fitter: Fitter, part: Samples, side: Side | None, options: FitOptions) -> Fit:
    """Find where on the bone a part lies, and give the likeliest whole bone that has it."""
    model = fitter.model
    part = replace(part, piece=np.zeros_like(part.piece))
    _check_extent(part, fitter.mean_samples)
    few = part.thinned(SEARCH[-1][1] * 2)
    start = np.zeros(len(fitter.freedom(None)[0].modes_mm))
    trials = [
        _settle(fitter, few, Estimate(pose, start), FitOptions(), 4)[0]
        for mirrored in (False, True)
        for pose in _search(part, fitter.mean_samples, mirrored=mirrored)
    ]
    best, findings = _choose(sorted(trials, key=lambda trial: trial.error_mm), few, side, fitter)

    part = part.thinned(PART_SAMPLES)
    best, readings = _settle(fitter, part, best.estimate, FitOptions(), 5)
    if best.error_mm > UNUSUAL_RATIO * model.typical_error_mm + SURFACE_SD_MM:
        note = (
            f"The points lie {best.error_mm:.1f} mm from the best bone that the model can make. "
            "They may be of another bone, or hold much that is not bone."
        )
        findings.append(Finding("unusual", note))
    if options.modes is not None or options.mahalanobis is not None:
        estimate = best.estimate
        estimate = estimate if options.modes is None else fitter.narrowed(estimate, options.modes)
        best, readings = _settle(fitter, part, estimate, options, 5)
    pose, freedom = best.estimate.pose, fitter.freedom(options.modes)[0]
    vertices, sd = sparse_shape(model, freedom, best.estimate, readings, options)
    vertices, overlaps = fitter.apart(vertices, mirrored=pose.mirrored)
    return Fit(
        vertices=vertices,
        mirrored=pose.mirrored,
        sd_mm=sd,
        rmse_mm=rms(Locator(Mesh(vertices, model.mean.faces)).distances(part.points)),
        findings=(*findings, *overlaps),
    )


def _check_extent(part: Samples, whole: Samples) -> None:
    ratio = whole.principal_pose().scale / part.principal_pose().scale
    if not 0.15 < ratio < 2.5:
        raise InputError(
            f"it spans {ratio:.3g} times what the model's bone does. If it is in "
            f"{likely_unit(ratio)}, scale it to mm; else give more of this bone, and no other.",
            "unit",
        )


def _choose(
    trials: list[_Trial], part: Samples, side: Side | None, fitter: Fitter
) -> tuple[_Trial, list[Finding]]:
    """Take the best trial, of the named side unless the other is far better. Name its rivals."""
    findings = []
    if side and fitter.model.side:
        mirrored = side != fitter.model.side
        named = [trial for trial in trials if trial.estimate.pose.mirrored == mirrored]
        if named[0].error_mm > RIVAL_RATIO**3 * trials[0].error_mm:
            note = (
                f"It is named {side}, but is a part of a {opposite(side)} bone, and was taken so."
            )
            findings.append(Finding("side_conflict", note))
        else:
            trials = named
    best = trials[0]
    rivals = [
        trial.estimate.pose for trial in trials if trial.error_mm < RIVAL_RATIO * best.error_mm
    ]
    if any(pose.mirrored != best.estimate.pose.mirrored for pose in rivals):
        note = "It fits a bone of the other side nearly as well. Give its side with `side`."
        findings.append(Finding("side_unverified", note))
    elif len(_distinct([best.estimate.pose, *rivals], part, fitter.model.size_mm)) > 1:
        note = "It fits another place on the bone nearly as well. Give more of the surface."
        findings.append(Finding("ambiguous", note))
    return best, findings


def _distinct(poses: list[Pose], part: Samples, size_mm: float) -> list[Pose]:
    kept: list[tuple[Pose, Floats]] = []
    for pose in poses:
        points = pose(part.points)
        if all(rms(lengths(points - other)) > SAME_POSE_SHARE * size_mm for _, other in kept):
            kept.append((pose, points))
        if len(kept) == FINALISTS:
            break
    return [pose for pose, _ in kept]


def _frames(normals: Floats, spins: Floats) -> Floats:
    """Give, for each normal and spin, the rotation that takes z to the normal."""
    first = unit(cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    second = cross(normals, first)
    cos, sin = np.cos(spins)[:, None, None], np.sin(spins)[:, None, None]
    axes = cos * first + sin * second, cos * second - sin * first, normals + 0 * cos
    return np.stack(axes, axis=-1).reshape(-1, 3, 3)


def _search(part: Samples, whole: Samples, *, mirrored: bool) -> list[Pose]:
    """Lay the part on many places of the mean bone, either way up, and slide each into place."""
    whole = replace(whole, piece=np.zeros_like(whole.piece))
    coarse = part.thinned(12)
    middle = lengths(coarse.points - coarse.points.mean(axis=0)) / np.sqrt(coarse.areas)
    anchor = int(middle.argmin())
    faces = _frames(coarse.normals[anchor] * [[1], [-1]], np.zeros(1))
    places = whole.thinned(PLACES)
    onto = _frames(places.normals, np.arange(SPINS) * 2 * np.pi / SPINS)
    flip = np.diag([-1.0 if mirrored else 1.0, 1, 1])
    turns: Floats = (onto[None] @ flip @ faces.mT[:, None]).reshape(-1, 3, 3)
    shifts: Floats = np.tile(places.points, (2 * SPINS, 1))
    scales: Floats = np.ones(len(turns))
    surface = whole.thinned(450)
    for keep, count, iterations in SEARCH:
        some = part.thinned(count)
        arms = some.points - coarse.points[anchor]
        turns, shifts, scales = turns[:keep], shifts[:keep], scales[:keep]
        for _ in range(iterations):
            turns, shifts, scales, costs = _slide(
                arms, some.normals, surface, turns, shifts, scales
            )
        order = np.argsort(costs)
        turns, shifts, scales = turns[order], shifts[order], scales[order]
    poses = [
        Pose(turn, shift - scale * turn @ coarse.points[anchor], float(scale))
        for turn, shift, scale in zip(turns, shifts, scales, strict=True)
    ]
    return _distinct(poses, coarse, whole.size)


def _slide(
    arms: Floats, normals: Floats, surface: Samples, turns: Floats, shifts: Floats, scales: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Take one damped point-to-plane step for each pose. Give the poses and what cost is left."""
    turned = arms @ turns.mT * scales[:, None, None]
    centre = surface.points.mean(axis=0)
    points = turned + shifts[:, None]
    found = nearest(
        (points - centre).astype(np.float32), (surface.points - centre).astype(np.float32)
    )
    facing = surface.normals.take(found, axis=0)
    gaps = dot(surface.points.take(found, axis=0) - points, facing)
    size = surface.size
    moments = cross(turned.reshape(-1, 3), facing.reshape(-1, 3)).reshape(turned.shape)
    rows = np.concatenate([facing, moments / size, dot(turned, facing)[..., None] / size], axis=-1)
    damping = len(arms) * np.array([0.01] * 3 + [0.001] * 3 + [0.02])
    slope = rows.mT @ gaps[..., None]
    slope[:, 6, 0] -= damping[6] * np.log(scales) * size
    steps = np.linalg.solve(rows.mT @ rows + np.diag(damping), slope)
    left = (gaps - (rows @ steps)[..., 0]) / scales[:, None]
    # Normals have no sign here, so they are compared by the squared sine of their angle.
    askew = 1 - dot(normals @ turns.mT, facing) ** 2
    costs = np.mean(np.minimum(left**2, (0.06 * size) ** 2) + askew * (0.04 * size) ** 2, axis=1)
    steps = steps[..., 0]
    turns = small_turn(steps[:, 3:6] / size) @ turns
    return turns, shifts + steps[:, :3], scales * np.exp(steps[:, 6] / size), costs


def _settle(
    fitter: Fitter, part: Samples, estimate: Estimate, options: FitOptions, rounds: int
) -> tuple[_Trial, Readings]:
    """Fit pose and modes to the part. Give the result with its last readings."""
    model = fitter.model
    freedom, at_corners = fitter.freedom(options.modes)
    at_probe = at_corners.mean(axis=1)
    residual = model.residual_mm[fitter.template.probe_corners[0]]
    for remaining in range(rounds, -1, -1):
        probe, moved = fitter.probe(estimate.weights, at_corners), part.moved(estimate.pose)
        found = nearest(moved.points.astype(np.float32), probe.points.astype(np.float32))
        facing = probe.normals[found]
        own = moved.normals * np.sign(dot(moved.normals, facing))[:, None]
        gaps = dot(moved.points - probe.points[found], unit(facing + own))
        spread = 1.48 * float(np.median(np.abs(gaps)))
        # A point far beyond the others is likely not of this bone, so it counts as noisy.
        wild = np.maximum(np.abs(gaps) - 3 * spread, 0)
        noise = np.sqrt(SURFACE_SD_MM**2 + (spread / 2) ** 2 + (2 * wild) ** 2)
        readings = Readings(
            probe.points[found], facing, gaps, at_probe[:, found], noise, residual[found]
        )
        if not remaining:
            break
        white = readings.whitener(model.size_mm, options.mahalanobis, len(gaps))
        estimate = estimate.stepped(white @ readings.rows(), white @ gaps, freedom)
    capped = np.minimum(np.abs(gaps), 0.05 * model.size_mm)
    return _Trial(estimate, rms(capped) / estimate.pose.scale), readings
