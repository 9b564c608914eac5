"""One picture of a result: where the talkers are, above who spoke when. Importing this loads matplotlib."""

from roomears.common.picture.page import draw_result, save_map, save_picture

__all__ = ["draw_result", "save_map", "save_picture"]
