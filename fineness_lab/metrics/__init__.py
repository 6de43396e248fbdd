"""Metrics and calibration on plain arrays, each as an Estimate."""
