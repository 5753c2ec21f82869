"""The same as `gym-crack train`."""

import sys

from crack_agents.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
