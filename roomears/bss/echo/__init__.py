"""Semi-blind echo cancellation: Nesta (2010), chapter 7, and what real devices need besides."""

from roomears.bss.echo._updates import MAX_REFERENCES
from roomears.bss.echo.stream import EchoCanceller
from roomears.bss.echo.whole import cancel_blocks, cancel_echo

__all__ = ["MAX_REFERENCES", "EchoCanceller", "cancel_blocks", "cancel_echo"]
