"""Plot grids and statistics, indices, band selection and photo measurements."""
