"""Speech recognition on the separated tracks: `saved` for a result, and `live` for a running network.

Both cut a talker's turns into clips, pack them into Whisper's windows, and hand those to a process of its own.
"""
