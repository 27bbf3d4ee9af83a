"""Files for other programs: models, CSV, TensorBoard events, SVG plots and HTML reports."""
