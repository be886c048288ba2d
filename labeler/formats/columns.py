"""Moved to labeler.core.columns."""

from labeler.core.columns import USUAL as USUAL
from labeler.core.columns import plain_name as plain_name
