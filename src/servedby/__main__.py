"""The `servedby` program."""

import sys


def main() -> None:
    # A prompt runs this after every command, and importing the others takes a third of a second.
    if "--line" in sys.argv:
        from servedby import status_line

        if (paths := status_line.paths_in(sys.argv[1:])) is not None:
            status_line.show(**paths)
            return
    from servedby import cli

    cli.main()


if __name__ == "__main__":
    main()
