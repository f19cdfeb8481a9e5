"""Plots, overlays, HTML and DICOM output."""
