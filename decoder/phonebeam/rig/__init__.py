"""The decoder's end of a brain-to-text rig's Redis streams. Needs the "rig" extra."""

from importlib.util import find_spec

from phonebeam.core.errors import MissingExtraError

if not find_spec("redis"):
    raise MissingExtraError("Serving a rig", "rig")

from phonebeam.rig.connection import redis_client
from phonebeam.rig.protocol import Streams
from phonebeam.rig.service import Service
from phonebeam.rig.watcher import Heard, Watcher

__all__ = ["Heard", "Service", "Streams", "Watcher", "redis_client"]
