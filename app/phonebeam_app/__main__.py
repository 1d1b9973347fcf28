"""Where the `phonebeam` program starts."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # importing makes many objects and little garbage


def start() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from phonebeam_app.cli import main

    sys.exit(main())


if __name__ == "__main__":
    start()
