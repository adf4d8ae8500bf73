from dataclasses import replace

import numpy as np
import pytest

from limbscope.core.flags import stretches


def spoilt(scan, gap, level):
    pixels = scan.pixels.copy()
    pixels[gap] = np.random.default_rng(0).rayleigh(level, pixels[gap].shape).clip(0, 255)
    return replace(scan, pixels=pixels)


@pytest.mark.parametrize("level", [0, 12, 70])
@pytest.mark.parametrize("target", ["bone", "tissue"])
def test_lost_contact_is_flagged_and_the_point_found_again(socket, target, level):
    track = spoilt(socket, slice(20, 52), level).track(0, target=target)
    ((start, stop),) = stretches(track.flags["lost"])
    assert start == 20
    assert 52 <= stop <= 55
    assert np.isnan(track.points_px[20:52]).all()
    assert (track.confidence[20:52] == 0).all()
    assert not track.flagged[70:].any()
    assert socket.errors_mm(track)[70:].mean() < 0.4


def test_a_recording_that_starts_without_contact_is_tracked(socket):
    track = spoilt(socket, slice(0, 25), 0).track(70)
    assert stretches(track.flags["lost"]) == [(0, 25)]
    assert socket.errors_mm(track)[25:].mean() < 0.3


def test_a_point_that_leaves_the_picture_is_flagged_until_it_returns(sliding):
    scan = sliding(np.outer(np.sin(np.linspace(0, np.pi, 100)), (110, 0)), start=(160, 90))
    track = scan.track(0)
    gone = scan.truth[:, 0] > 219
    assert track.flags["outside"][gone].all()
    assert not track.flagged[scan.truth[:, 0] < 190].any()
    assert scan.errors_mm(track)[~track.flagged].max() < 0.5


def test_a_twin_bone_is_not_taken_for_the_one_that_went(socket):
    twin = socket.played(np.arange(len(socket.pixels))[::-1]).pixels[:, :, ::-1]
    pixels = np.concatenate([socket.pixels, twin], axis=2)
    pixels[40:90, :, :240] //= 30
    track = replace(socket, pixels=pixels).track(0)
    assert track.flagged[40:90].all()
    assert not track.flagged[100:].any()
    assert socket.errors_mm(track)[~track.flagged].max() < 1


def test_a_cut_to_another_scan_is_flagged_to_its_end(socket, sliding):
    other = sliding(np.outer(np.arange(40), (1, 0))).pixels
    pixels = np.concatenate([socket.pixels[:40, :180, :220], other])
    assert replace(socket, pixels=pixels).track(0, target="tissue").flagged[40:].all()
