"""Checked arrays, files, test signals and the shipped records."""
