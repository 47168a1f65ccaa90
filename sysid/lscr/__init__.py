"""Confidence regions that hold for any finite record (Dalai, Weyer and Campi 2007)."""
