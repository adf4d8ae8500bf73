"""The variables that hold numerical libraries to one thread, if set before those are loaded."""

#: The arrays are small, so library threads only spin. Cores are used by processes instead.
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "IGL_NUM_THREADS",
)
