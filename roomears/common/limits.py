"""The most that a rig may hold. docs/rig.md has the table."""

MAX_NODES = 64
MAX_MICS = 32  # in a node
MAX_MICS_IN_ALL = 128
MAX_REFERENCES = 8  # the channels of loudspeakers that are cancelled at once
MAX_FILES = 64  # of a node
MAX_NAME_LENGTH = 64
MAX_MIC_REACH_M = 1.5  # admits a wide pair, and catches even a small array written in centimetres
MIN_MIC_GAP_M = 0.001
MIN_ROOM_M = 0.5
MAX_ROOM_M = 100.0
MAX_HEIGHT_M = 20.0  # of a node, if no ceiling is given. It catches even a low shelf written in centimetres
MAX_TOML_BYTES = 4_000_000
