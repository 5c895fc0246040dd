"""Run the example agent by hand: ``python -m demo``."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from demo.server import serve
from demo.skill import SkillError, read_skill


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m demo", description="Run the example agent.")
    parser.add_argument("--port", type=int, default=8765, help="default: 8765; 0 is any free port")
    parser.add_argument(
        "--skill",
        type=Path,
        default=Path(__file__).with_name("SKILL.md"),
        metavar="PATH",
        help="default: demo/SKILL.md",
    )
    options = parser.parse_args()
    try:
        read_skill(options.skill)
        with suppress(KeyboardInterrupt), serve(options.skill, options.port) as url:
            print(f"The example agent is at {url} (Ctrl-C stops it)", flush=True)
            threading.Event().wait()
    except SkillError as error:
        parser.exit(2, f"{error}\n")
    except (OSError, OverflowError) as error:
        parser.exit(2, f"Cannot listen on port {options.port}: {error}. Choose another --port.\n")


if __name__ == "__main__":
    main()
