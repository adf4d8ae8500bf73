import time

import cv2
import numpy as np
import pytest

from limbscope import open_recording
from limbscope.core.errors import InputError
from limbscope.review import frames


def number_of(store, number):
    content, media_type = store.picture(number)
    picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    return round((picture.mean() - 20) / 3), media_type


def test_any_order_gives_the_right_frames(uneven, monkeypatch):
    monkeypatch.setattr(frames, "CACHE_BYTES", 5 * 96 * 64)
    store = frames.FrameStore(open_recording(uneven[0]), lambda: True)
    order = [0, 1, 2, 12, 69, *range(68, 25, -1), *np.random.default_rng(1).integers(0, 70, 60)]
    assert [number_of(store, number) for number in order] == [(n, "image/bmp") for n in order]
    with pytest.raises(InputError, match="frame 70 is outside"):
        store.picture(70)
    store.close()


def test_the_preview_has_the_same_frames_and_stops_at_its_limit(uneven, monkeypatch):
    monkeypatch.setattr(frames, "WORTH_PREVIEW_PIXELS", 0)
    monkeypatch.setattr(frames, "PREVIEW_BYTES", 10_000)
    store = frames.FrameStore(open_recording(uneven[0]), lambda: True)
    while store.previewed is not None:
        time.sleep(0.01)
    numbers, media_types = zip(*(number_of(store, number) for number in range(70)), strict=True)
    assert numbers == tuple(range(70))
    assert (media_types[0], media_types[-1]) == ("image/jpeg", "image/bmp")
    store.close()
