"""The `gym-crack` command."""

import argparse
import shlex
import sys
from collections.abc import Sequence

from crack_agents.cli.command import Command
from crack_agents.cli.evaluation import Evaluate, Reproduce
from crack_agents.cli.flags import Flags
from crack_agents.cli.training import Sweep, Train
from crack_agents.cli.victim import TrainVictim
from gym_crack.core.settings import names

COMMANDS: dict[str, type[Command]] = {
    "train": Train,
    "train-victim": TrainVictim,
    "evaluate": Evaluate,
    "reproduce": Reproduce,
    "sweep": Sweep,
}


def usage() -> str:
    """The list of commands."""
    lines = [f"  {name:14}{command.__doc__}" for name, command in COMMANDS.items()]
    return "\n".join(["usage: gym-crack COMMAND [--help] ...", "", *lines])


def env_keywords(words: Sequence[str]) -> dict[str, type]:
    """The config of the task that --env names, or else those of all shipped tasks, by the title of their help."""
    from crack_agents.evaluation.contest import shipped_tasks
    from gym_crack.envs.setting import task_of

    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument("--env", nargs="?")
    env = early.parse_known_args(words)[0].env
    tasks = {env: task_of(env)} if env else shipped_tasks()
    return {f"keywords of {env_id}": task.config for env_id, task in tasks.items()}


def execute(name: str, words: Sequence[str]) -> None:
    """Read a subcommand's flags, and run it."""
    kind = COMMANDS[name]
    groups = {"the command": kind, **kind.groups, **(env_keywords(words) if kind.takes_env_keywords else {})}
    flags = Flags(f"gym-crack {name}", kind.__doc__ or "", groups, explain=bool({"-h", "--help"} & set(words)))
    given = flags.typed(words)
    command = kind(**{key: given.pop(key) for key in names(kind) if key in given})
    command.run(given, shlex.join(["gym-crack", name, *words]))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line `arguments`, or else the process's own."""
    name, *words = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        return print(usage())
    if name not in COMMANDS:
        sys.exit(f"gym-crack: unknown command {name!r}\n\n{usage()}")
    if "" not in sys.path:
        sys.path.append("")  # So that `--env MODULE:ID` finds a module in the working directory.
    try:
        execute(name, words)
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        sys.exit(f"gym-crack {name}: {error}")
    except KeyboardInterrupt:
        print(f"\nStopped. {COMMANDS[name].after_interrupt}", file=sys.stderr)
        sys.exit(130)
