"""The endings by which files are known. This imports nothing, so choosing a reader is free."""

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2t", ".m2ts"),
)
STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
DICOM_SUFFIXES = (".dcm", ".dicom")
PLUS_SUFFIXES = (".mha", ".nrrd")
POINT_SUFFIXES = (".c3d", ".trc", ".fcsv", ".json", ".xml", ".csv", ".tsv", ".txt", ".xlsx")
