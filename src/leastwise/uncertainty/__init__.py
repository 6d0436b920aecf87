"""Standard errors, interval calibration and summaries."""
