"""Which packet of a video holds which frame, found without decoding.

Headers miscount frames and a seek lands where the container pleases, so a packet is known by
its place in the file (its *ordinal*), and a frame by its place in the order of play.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from limbscope.core.arrays import Floats, Ints
from limbscope.core.errors import InputError
from limbscope.io.limits import MAX_FRAMES, check_limit

#: Stands for a stamp or a position that the container does not give.
UNKNOWN = -(2**62)
#: No codec holds back more frames than this to reorder them.
MOST_REORDERED = 17


@dataclass(frozen=True)
class VideoIndex:
    """The packets of one video stream.

    Attributes
    ----------
    numbers
        Each packet's frame number, or -1 where it is never shown.
    keys
        The ordinals of the keyframes.
    key_marks
        Each keyframe's stamp, position and size, by which it is known after a seek.
    counted
        The container stores no order of play and the codec has one of its own (B-frames in
        AVI). Then `numbers` holds only for keyframes, and other frames are counted from those.
    """

    numbers: Ints
    keys: Ints
    key_marks: Ints
    stamps_s: Floats | None
    counted: bool

    @property
    def n_frames(self) -> int:
        """How many frames are shown."""
        return int(self.numbers.max()) + 1

    def group_of(self, ordinal: int) -> int:
        """Give the place in `keys` of the keyframe that a packet follows."""
        return int(self.keys.searchsorted(ordinal, "right")) - 1

    def key_before(self, number: int) -> int:
        """Give the place in `keys` from which to decode to reach frame `number`."""
        reached = np.flatnonzero(self.numbers[self.keys] <= number)
        # Counting needs the frames that an open group of pictures shows before its keyframe.
        return max(int(reached.max(initial=0)) - self.counted, 0)


def packets(container: InputContainer, stream: VideoStream) -> Iterator["av.Packet[Any]"]:
    """Yield the packets that hold data, up to the end or to where the file breaks off."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def mark(packet: "av.Packet[Any]", has_pts: bool) -> tuple[int, int, int]:
    """Give a packet's stamp, position and size."""
    stamp = packet.pts if has_pts else packet.dts
    return UNKNOWN if stamp is None else stamp, packet.pos or UNKNOWN, packet.size


def stores_pts(container: InputContainer) -> bool:
    """Tell whether the container says when each frame is shown; for AVI, FFmpeg only guesses."""
    return container.format.name != "avi"


def index_video(container: InputContainer, stream: VideoStream) -> VideoIndex:
    """Read through a stream's packets once."""
    has_pts = stores_pts(container)
    rows, cut_short = [], False
    opening: list[av.Packet[Any]] = []
    for packet in packets(container, stream):
        rows.append((*mark(packet, has_pts), packet.is_keyframe, packet.is_discard))
        cut_short = packet.is_corrupt
        if (opening or packet.is_keyframe) and len(opening) < MOST_REORDERED:
            opening.append(packet)
        check_limit("frames or more", len(rows), MAX_FRAMES, "Cut it into shorter recordings.")
    table = np.array(rows[: len(rows) - cut_short], dtype=np.int64).reshape(-1, 5)
    stamps, keys = table[:, 0], np.flatnonzero(table[:, 3])
    if not len(keys):
        raise InputError("the video holds no whole frame. Copy or export it again.")

    stamped = bool((stamps != UNKNOWN).all())
    order = stamps if stamped else np.arange(len(stamps))
    # An edit list hides packets, and nothing that precedes the first keyframe can be decoded.
    hidden = (table[:, 4] == 1) | (order < order[keys[0]]) | (np.arange(len(order)) < keys[0])
    counted = not (has_pts and stamped) and stream.codec_context.has_b_frames
    if counted:
        hidden[keys[0] + 1 : keys[0] + 1 + _orphans(stream, opening)] = True
    shown = np.flatnonzero(~hidden)
    shown = shown[np.argsort(order[shown], kind="stable")]
    numbers = np.full(len(order), -1)
    numbers[shown] = np.arange(len(shown))
    # Counted stamps are those of decoding, so the last ones go with the frames that are shown.
    ticks = np.sort(stamps)[len(stamps) - len(shown) :] if counted else stamps[shown]
    stamps_s = ticks * float(stream.time_base or np.nan)
    return VideoIndex(
        numbers=numbers,
        keys=keys,
        key_marks=table[keys, :3],
        stamps_s=stamps_s if stamped else None,
        counted=counted,
    )


def _orphans(stream: VideoStream, opening: list["av.Packet[Any]"]) -> int:
    """Count the packets after the first keyframe whose frames lean on a part that was cut off."""
    decoded = []
    with suppress(av.FFmpegError):
        for place, packet in enumerate(opening):
            packet.pts = place
            decoded += [frame.pts or 0 for frame in stream.codec_context.decode(packet)]
        decoded += [frame.pts or 0 for frame in stream.codec_context.decode(None)]
    return min(filter(None, decoded), default=1) - 1
