"""Coursework. Students' notebooks import `plants` and `checks`; the rest is the lecturer's."""
