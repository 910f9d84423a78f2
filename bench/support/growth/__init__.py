"""A row for each thing that a user can have many of. Importing a module of this package adds its rows."""
from . import elf, inspection, macho, native, neutral, pe, spirv, timing, wasm
from .rows import ROWS, Row

__all__ = ["ROWS", "Row", "elf", "inspection", "macho", "native", "neutral", "pe", "spirv", "timing", "wasm"]
