"""The `sysid` command: run notebooks, write their figures, release and grade coursework."""
