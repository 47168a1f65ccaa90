"""`python -m sysid` is the `sysid` command."""

from sysid.pipeline.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
