"""What the grader runs inside a student's kernel."""

import os
import sys
from contextlib import suppress
from typing import Any

from sysid.pipeline.coursework.checks import Hint

MAX_MEMORY = 4 * 2**30


def prepare(shell: Any) -> None:
    """Discard all output except errors, so that no amount of it matters; and cap the memory."""
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    shell.display_pub.publish = lambda *args, **options: None
    shell.display_formatter.active_types = ["text/plain"]
    shell.ast_node_interactivity = "none"
    shell.InteractiveTB.set_mode("Minimal")
    shell.ask_exit = sys.exit  # so that exit() ends its cell, not the kernel
    with suppress(ImportError, ValueError, OSError):  # only Linux enforces it
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))


def run_test(setup: str, test: str, variables: dict[str, Any]) -> None:
    """Run a whole test cell, after a fresh set-up, on a copy of the student's variables.

    So the student's code can't have changed the test's data, nor the test the student's.
    """
    namespace = dict(variables)
    exec(setup, namespace)
    try:
        exec(test, namespace)
    except Hint as failure:
        raise Hint(failure.advice) from None
