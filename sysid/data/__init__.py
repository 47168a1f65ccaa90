"""Checked arrays, files, test signals and the shipped records."""

from sysid.data.reading import read_record
from sysid.data.record import Record, load_record

__all__ = ["Record", "load_record", "read_record"]
