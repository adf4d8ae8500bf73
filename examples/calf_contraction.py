"""Measure a contraction, and print how far and how fast the fascicles shortened.

    python examples/calf_contraction.py [VIDEO MM_PER_PX]

With no video it measures a synthetic one, whose fascicles shorten from 55 to 35 mm.
"""

import sys

import numpy as np

import limbscope
from limbscope.phantoms.muscle import MusclePhantom

if len(sys.argv) == 3:
    recording = limbscope.open_recording(sys.argv[1], mm_per_px=float(sys.argv[2]))
else:
    phantom = MusclePhantom()
    frames = np.array(list(phantom.frames(45 + 10 * np.cos(np.linspace(0, np.pi, 30)))))
    recording = limbscope.open_recording(frames, mm_per_px=phantom.scanner.mm_per_px, fps=30)

table = limbscope.measure_muscle(recording).table
sound = table[table.flag == ""]
print(f"{len(sound)} of {len(table)} frames have no flag")
print(f"Shortening: {np.ptp(sound.fascicle_length_mm):.1f} mm")
print(f"Peak shortening velocity: {-sound.fascicle_velocity_mm_per_s.min():.0f} mm/s")
