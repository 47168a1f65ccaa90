"""The entry point of the `sysid` command."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from sysid.pipeline import commands


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Bad input ends in a message and status 1, not in a traceback."""
    parser = argparse.ArgumentParser(prog="sysid", description="System identification notebooks.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(subparsers)
    arguments = parser.parse_args(argv)
    try:
        arguments.action(arguments)
    except (ValueError, OSError) as error:
        print(f"sysid: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sysid: interrupted; earlier outputs are unchanged", file=sys.stderr)
        return 130
    return 0
