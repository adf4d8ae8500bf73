"""Fascicle length, pennation and thickness from ultrasound."""
