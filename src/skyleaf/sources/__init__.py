"""Rasters, ground geometry, labels, camera frames and tables."""
