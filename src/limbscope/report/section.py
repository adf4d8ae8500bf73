"""What a report says about one input: plain values, small enough to pass between processes."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from limbscope.core.arrays import Image

Verdict = Literal["good", "check", "failed"]


@dataclass(frozen=True, slots=True)
class Picture:
    """An encoded picture with its caption. Pictures that are not `wide` stand side by side."""

    caption: str
    media_type: str
    data: bytes
    wide: bool = False

    @classmethod
    def of_figure(cls, figure: Figure, caption: str, *, wide: bool = True) -> Picture:
        """Render a Matplotlib figure."""
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=110)
        return cls(caption, "image/png", buffer.getvalue(), wide)

    @classmethod
    def of_pixels(cls, bgr: Image, caption: str, *, wide: bool = False) -> Picture:
        """Compress a picture in OpenCV's colour order."""
        import cv2

        encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        return cls(caption, "image/jpeg", encoded.tobytes(), wide)

    def lighter(self, share: float) -> Picture:
        """Shrink a photograph to about this share of its bytes. A chart only loses colours."""
        from PIL import Image

        picture, buffer = Image.open(io.BytesIO(self.data)).convert("RGB"), io.BytesIO()
        if self.media_type == "image/png":
            picture.quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "PNG")
        else:
            width, height = (max(1, round(side * share**0.5)) for side in picture.size)
            picture.resize((width, height)).save(buffer, "JPEG", quality=70, optimize=True)
        return replace(self, data=buffer.getvalue())

    @property
    def uri(self) -> str:
        """The picture as an address that needs no other file."""
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True, slots=True)
class Table:
    """Cells that are already text."""

    caption: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, caption: str, *, decimals: int = 2) -> Table:
        """Format a DataFrame; a missing value becomes an empty cell."""

        def text(value: object) -> str:
            return f"{value:.{decimals}f}" if isinstance(value, float) else str(value)

        cells = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
        rows = tuple(tuple(map(text, row)) for row in cells)
        return cls(caption, tuple(map(str, frame.columns)), rows)


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """One input's part of the report. All text is escaped when the page is made."""

    title: str
    summary: str
    verdict: Verdict = "good"
    facts: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    blocks: tuple[Picture | Table, ...] = ()
