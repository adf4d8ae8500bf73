"""Points followed through ultrasound video."""
