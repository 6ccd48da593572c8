"""Caps a COBalD pool's demand at the limit that fairsync publishes."""

from .limiter import FairsyncLimiter

__all__ = ["FairsyncLimiter"]
