"""The `gym-crack` command."""

import sys
from collections.abc import Sequence

import tyro

from crack_agents.cli.commands import COMMANDS
from crack_agents.cli.flags import PARSING


def usage() -> str:
    lines = [f"  {name:14}{(command.__doc__ or '').splitlines()[0]}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: gym-crack COMMAND [--help] ...", "", *lines])


def main(arguments: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        return print(usage())
    if name not in COMMANDS:
        sys.exit(f"gym-crack: unknown command {name!r}\n\n{usage()}")
    command = tyro.cli(COMMANDS[name], args=rest, prog=f"gym-crack {name}", config=PARSING)
    try:
        command.run(["gym-crack", name, *rest])
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"gym-crack {name}: {error}")
    except KeyboardInterrupt:
        print(f"\nStopped. {command.after_interrupt}", file=sys.stderr)
        sys.exit(130)
