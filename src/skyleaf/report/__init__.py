"""Results as GeoPackage, CSV, figures and HTML."""
