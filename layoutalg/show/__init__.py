"""Pictures of layouts, windows, LDS accesses and reports, for notebooks, files and terminals."""

from layoutalg.show.pictures import Picture, picture, to_html

__all__ = ["Picture", "picture", "to_html"]
